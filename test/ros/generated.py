"""Builds the message packages that the wheels of ROS lack, with ROS's own generators."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zlib
from pathlib import Path

PREFIX = Path(sys.prefix)
PACKAGES = {
    "tf2_msgs": {"TFMessage": "geometry_msgs/TransformStamped[] transforms"},
    "vision_msgs": {
        "VisionClass": "uint16 class_id\nstring class_name",
        "LabelInfo": "std_msgs/Header header\nvision_msgs/VisionClass[] class_map\n"
        "float32 threshold",
    },
}
_USED = ("builtin_interfaces", "std_msgs", "geometry_msgs")
_FAST_DDS, _INTROSPECTION = "rosidl_typesupport_fastrtps_c", "rosidl_typesupport_introspection_c"
_SUPPORTS = [_FAST_DDS, _INTROSPECTION]


def provide(cache):
    """Make `PACKAGES` importable here and in child processes, building what is missing."""
    on_wheels = (PREFIX / "share" / "rosidl_generator_py").is_dir()
    has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    if not (on_wheels and has_headers and shutil.which("g++")):
        return  # The tests that need a missing package skip themselves.
    for name in PACKAGES:
        if importlib.util.find_spec(name) is None:
            folder = cache / f"{name}-{zlib.crc32(Path(__file__).read_bytes()):x}"
            if not (folder / "built").exists():
                subprocess.run([sys.executable, __file__, name, folder], check=True)
            sys.path.append(str(folder))
            paths = [os.environ.get("PYTHONPATH"), str(folder)]
            os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


def _generate(name, out):
    import rosidl_generator_c
    import rosidl_generator_py
    import rosidl_generator_type_description
    import rosidl_typesupport_c
    import rosidl_typesupport_fastrtps_c
    import rosidl_typesupport_introspection_c
    from rosidl_adapter import convert_to_idl

    files = [Path(f"msg/{kind}.msg") for kind in PACKAGES[name]]
    (out / "msg").mkdir(parents=True, exist_ok=True)
    for file in files:
        (out / file).write_text(PACKAGES[name][file.stem] + "\n")
        convert_to_idl(out, name, file, out)
    idls = [file.with_suffix(".idl") for file in files]

    def arguments(generator):
        values = {
            "package_name": name,
            "output_dir": str(out),
            "template_dir": str(PREFIX / "share" / generator / "resource"),
            "idl_tuples": [f"{out}:{idl}" for idl in idls],
            "type_description_tuples": [f"{idl}:{out / idl.with_suffix('.json')}" for idl in idls],
            "include_paths": [f"{used}:{PREFIX / 'share' / used}" for used in _USED],
            "ros_interface_files": [str(out / file) for file in files],
            "target_dependencies": [],
        }
        (out / "arguments.json").write_text(json.dumps(values))
        return str(out / "arguments.json")

    rosidl_generator_type_description.generate_type_hash(arguments(""))
    rosidl_generator_c.generate_c(arguments("rosidl_generator_c"))
    rosidl_typesupport_fastrtps_c.generate_typesupport_fastrtps_c(arguments(_FAST_DDS))
    rosidl_typesupport_introspection_c.generate_c(arguments(_INTROSPECTION))
    rosidl_typesupport_c.generate_c(arguments("rosidl_typesupport_c"), _SUPPORTS)
    rosidl_generator_py.generate_py(arguments("rosidl_generator_py"), ["rosidl_typesupport_c"])
    for generator in ("rosidl_generator_c", *_SUPPORTS):
        (template,) = (PREFIX / "share" / generator).glob("resource/*visibility_control.h.in")
        text = template.read_text().replace("@PROJECT_NAME_UPPER@", name.upper())
        (out / "msg" / template.stem).write_text(text.replace("@PROJECT_NAME@", name))
    (out / "__init__.py").touch()


def _compile(name, out):
    import numpy

    includes = [out.parent, sysconfig.get_path("include"), numpy.get_include(), PREFIX / "include"]
    includes += (PREFIX / "include").iterdir()
    kinds = ("rosidl_generator_c", "rosidl_generator_py", *_SUPPORTS)
    libraries = [f"{used}__{kind}" for used in _USED for kind in kinds]
    libraries += [*_SUPPORTS, "rosidl_typesupport_c", "rosidl_runtime_c", "fastcdr", "stdc++"]

    def link(file, *sources):
        command = ["gcc", "-shared", "-fPIC", "-w", *(f"-I{path}" for path in includes), *sources]
        command += [f"-L{out}", f"-L{PREFIX / 'lib'}", "-Wl,-rpath,$ORIGIN,--no-as-needed"]
        command += [f"-Wl,-soname,{file}", *(f"-l{library}" for library in libraries)]
        subprocess.run([*command, "-o", out / file], check=True)

    # ROS opens each type support by its name, which finds the one that the module has loaded.
    link(f"lib{name}__{_FAST_DDS}.so", *out.glob("msg/detail/*.c*"))
    libraries.append(f"{name}__{_FAST_DDS}")
    link(f"lib{name}__{_INTROSPECTION}.so")
    libraries.append(f"{name}__{_INTROSPECTION}")
    link(f"{name}_s__rosidl_typesupport_c.so", *out.glob("*.c"), *out.glob("msg/*.c*"))


if __name__ == "__main__":
    package, target = sys.argv[1], Path(sys.argv[2])
    _generate(package, target / package)
    _compile(package, target / package)
    (target / "built").touch()
