# Nav2 on the segmenter's outputs: merge these sections into your own Nav2 parameter file.
# docs/nav2.md explains each choice. Lines marked YOURS depend on your robot.
# With a namespace for the camera, put it before each /segmentation.

segmenter_node:
  ros__parameters:
    stale_after: 0.5  # At least three frame periods.

local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_footprint  # YOURS
      robot_radius: 0.3  # YOURS
      rolling_window: true
      width: 20
      height: 20
      resolution: 0.1
      update_frequency: 10.0
      publish_frequency: 2.0
      track_unknown_space: true  # Or what the camera cannot see becomes free.
      trinary_costmap: false  # Or costs from 1 to 99 become free.
      use_maximum: false  # With true, everything stays unknown.
      # For single frames in place of the fused map: [road_edges, inflation_layer].
      # Put the obstacle layer of a lidar after `road`, which overwrites what comes before it.
      plugins: [road, camera_timeout, inflation_layer]

      road:
        plugin: nav2_costmap_2d::StaticLayer
        map_topic: /segmentation/costmap
        map_subscribe_transient_local: true
        footprint_clearing_enabled: true

      # A static layer trusts its last map for ever. This layer marks nothing, but it makes the
      # costmap out of date, and so stops the controller, when the segmenter is blind or gone.
      camera_timeout:
        plugin: nav2_costmap_2d::ObstacleLayer
        observation_sources: scan
        scan:
          topic: /segmentation/scan
          data_type: LaserScan
          expected_update_rate: 0.5  # Seconds, despite its name.
          marking: true
          clearing: false
          obstacle_max_range: 0.0

      road_edges:
        plugin: nav2_costmap_2d::ObstacleLayer
        # The points lie on the ground, and heights are in the odometry frame. Widen all three
        # pairs if your odometry follows hills.
        min_obstacle_height: -5.0
        max_obstacle_height: 5.0
        observation_sources: scan obstacles
        scan:
          topic: /segmentation/scan
          data_type: LaserScan
          expected_update_rate: 0.5
          marking: true  # Or a scan that comes before its cloud erases the last marks.
          clearing: true
          inf_is_valid: true
          min_obstacle_height: -5.0
          max_obstacle_height: 5.0
          raytrace_min_range: 4.5  # YOURS: blind_range_m of the segmenter's diagnostics.
          raytrace_max_range: 12.0
          obstacle_max_range: 10.0  # YOURS: less than free_range_m, or open road is marked.
        obstacles:
          topic: /segmentation/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: -5.0
          max_obstacle_height: 5.0
          obstacle_max_range: 10.0

      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.7  # YOURS
        cost_scaling_factor: 3.0

collision_monitor:
  ros__parameters:
    base_frame_id: base_footprint  # YOURS
    odom_frame_id: odom
    cmd_vel_in_topic: cmd_vel_smoothed
    cmd_vel_out_topic: cmd_vel
    source_timeout: 0.5  # A blind segmenter falls silent, and this then stops the robot.
    polygons: [ahead]
    ahead:
      type: polygon
      # YOURS: it must reach past the blind zone, or it never holds a point.
      points: "[[5.0, 0.4], [5.0, -0.4], [0.0, -0.4], [0.0, 0.4]]"
      action_type: stop
      min_points: 4
    observation_sources: [obstacles]
    obstacles:
      type: pointcloud
      topic: /segmentation/obstacles
      min_height: -0.5
      max_height: 0.5

# Only with autostart:=false. Our nodes form no bond, so they need a manager of their own.
lifecycle_manager_segmentation:
  ros__parameters:
    autostart: true
    bond_timeout: 0.0
    node_names: [segmenter_node, adapter_node]
