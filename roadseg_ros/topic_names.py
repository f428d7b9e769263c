"""The name of every topic, for the nodes, the launch files and the bags that we read and write.

Names without a leading slash are relative to the camera's namespace.
"""

IMAGE = "image"
CAMERA_INFO = "camera_info"
TF, TF_STATIC = "/tf", "/tf_static"
ODOM = "odom"
POINTS = "points"
DIAGNOSTICS = "/diagnostics"

OUTPUTS = "segmentation"
MASK = f"{OUTPUTS}/mask"
CONFIDENCE = f"{OUTPUTS}/confidence"
COLOR = f"{OUTPUTS}/color"
OVERLAY = f"{OUTPUTS}/overlay"
MASK_INFO = f"{OUTPUTS}/{CAMERA_INFO}"
GRID = f"{OUTPUTS}/grid"
COSTMAP = f"{OUTPUTS}/costmap"
SCAN = f"{OUTPUTS}/scan"
OBSTACLES = f"{OUTPUTS}/obstacles"
GROUND = f"{OUTPUTS}/ground"
DASHBOARD = f"{OUTPUTS}/dashboard"
LABEL_INFO = f"{OUTPUTS}/label_info"
KEYFRAMES = f"{OUTPUTS}/keyframes"
KEYFRAME_CALIBRATION = f"{KEYFRAMES}/calibration"
MODEL = f"{OUTPUTS}/model"

OUR_IMAGES = (MASK, CONFIDENCE, COLOR, OVERLAY, DASHBOARD, KEYFRAMES)  # None of these is a camera.
COMPRESSED_SUFFIX = "/compressed"  # Where image_transport puts a topic's JPEG or PNG form.
PLAYER_NODE = "roadseg_play"  # The adapter knows a replay by this name.
ADAPTER_SUFFIX = "/_adapter_"  # Below MODEL, hidden: each active adapter adds its own name.
