# Every parameter at its default. Edit a copy, and pass it as params_file:=...
/**:
  ros__parameters:

    # ---- both nodes ----
    # A bundled model's name or a model file; the same on both nodes
    model: "general"
    # Configure and activate without a lifecycle manager
    autostart: true
    # Seconds between two diagnostics (0.05 to 5.0)
    diagnostics_period: 1.0

    # ---- segmenter_node ----
    # Read the image topic, its /compressed form, or whichever is published (raw first) (auto, raw, compressed)
    image_transport: "auto"
    # Seconds without a new frame or pose before all is unknown (0.1 to 3600.0)
    stale_after: 2.0
    # Clockwise degrees that turn the picture upright (0, 90, 180, 270)
    rotation: 0
    # Share of the upright picture to ignore (0.0 to 0.9)
    crop_top: 0.0
    # The same at the bottom, for a bonnet (0.0 to 0.9)
    crop_bottom: 0.0
    # The same on the left (0.0 to 0.9)
    crop_left: 0.0
    # The same on the right (0.0 to 0.9)
    crop_right: 0.0
    # Image file, oriented as the camera's frames, black where to ignore them
    mask: ""
    # Refinement: fast edge-aware smoothing, the dense CRF (needs the crf extra) or none (edge, crf, none)
    refine: "edge"
    # Threads that work on one frame; at most 2 are used (1 to 16)
    threads: 1
    # Keyframes a second, of a camera or video (0.01 to 30.0)
    keyframe_rate: 2.0
    # Metres from the ground to the lens; 0 takes the mount from TF (0.0 to 50.0)
    camera_height: 0.0
    # Degrees by which the camera looks below the horizon (-45.0 to 90.0)
    camera_pitch: 0.0
    # Degrees by which it looks left of grid_frame's x axis (-180.0 to 180.0)
    camera_yaw: 0.0
    # Metres ahead of grid_frame's origin (-50.0 to 50.0)
    camera_x: 0.0
    # Metres left of grid_frame's origin (-50.0 to 50.0)
    camera_y: 0.0
    # A frame whose xy plane is the ground
    grid_frame: "base_footprint"
    # The frame in which the vehicle moves smoothly
    odom_frame: "odom"
    # Metres covered ahead of the camera (1.0 to 200.0)
    grid_length: 15.0
    # Metres covered across (1.0 to 200.0)
    grid_width: 10.0
    # Side of a cell in metres (0.01 to 1.0)
    grid_resolution: 0.1
    # Metres that the scan, obstacles and costmap reach, up to 20 times the camera's height (1.0 to 100.0)
    max_range: 12.0
    # Side of a costmap cell in metres (0.01 to 1.0)
    costmap_resolution: 0.1
    # Seconds for which ground out of view stays free (0.0 to 3600.0)
    costmap_memory: 30.0
    # Costs from 0 to 100, as in 'street:60,grass:90'; drivable is 0, the rest 100 or lethal
    class_costs: ""

    # ---- adapter_node ----
    # Update rule (none, naive, prior, bayes)
    adapt: "bayes"
    # Keyframes in one update (1 to 100)
    batch: 10
    # Particles of the Bayesian update (1 to 64)
    particles: 16
    # Run the Bayesian update as in the paper, with 5 particles
    paper: false
    # Seed that makes a run repeatable (0 to 2147483647)
    seed: 0
    # Metres of ground, across, that the vehicle is sure to roll over (0.05 to 5.0)
    track_width: 0.3
    # Let DINOv2 guide the update (needs the teacher extra)
    teacher: false
    # The teacher's name on Hugging Face, or its folder; or your own NAME.onnx, which then teaches
    teacher_model: "facebook/dinov2-small"
    # Table of an ONNX teacher's classes; empty is its NAME.csv
    teacher_mapping: ""
    # An ONNX teacher's input: found by trial, 0 to 1, -1 to 1, 0 to 255, or ImageNet's (auto, unit, signed, bytes, imagenet)
    teacher_scale: "auto"
    # An ONNX teacher takes blue first, not red
    teacher_bgr: false
    # How far learning yields the CPU to other work (0 to 19)
    niceness: 10
    # Save the state and resume it; never done under use_sim_time
    persist: true
    # Folder for state and snapshots; empty is $ROS_HOME/roadseg_ros
    state_dir: ""
    # Least seconds between two saves, which spares flash memory (0.0 to 86400.0)
    save_period: 300.0
