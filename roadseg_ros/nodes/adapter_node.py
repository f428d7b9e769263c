"""The `adapter_node` executable."""

from roadseg_ros.nodes.support.process import run


def main() -> None:
    run("roadseg_ros.nodes.adapter.node", "AdapterNode")


if __name__ == "__main__":
    main()
