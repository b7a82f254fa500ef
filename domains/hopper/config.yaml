seed: 0
steps: 40960
log_dir: logs
reward:
  formula: null  # If set, it is paid in place of the weights.
  weights:
    forward: 1.0
    alive: 1.0
    fall: -5.0
    torque: -0.1
    action_rate: -0.05
    joint_speed: -0.0001
    tilt: -0.5
    bounce: -0.05
