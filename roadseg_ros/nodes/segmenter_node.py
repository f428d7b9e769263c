"""The `segmenter_node` executable."""

from roadseg_ros.nodes.support.process import run


def main() -> None:
    run("roadseg_ros.nodes.segmenter.node", "SegmenterNode")


if __name__ == "__main__":
    main()
