"""Whatever truth a robot's log has, made into dense poses of its IMU on the IMU's clock."""
