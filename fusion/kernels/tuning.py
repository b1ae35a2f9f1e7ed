"""Every number in the filter that was chosen, and that no setting changes. Sensors' models have their own.

Each row is a name, a value, and then its unit and reason. `python -m benchmarks.scenarios` judges a change.
"""

# fmt: off
# Time
TICK_RATE = 10           # Hz; of the covariance step, the prior and the constraints. Faster gains nothing
AVERAGING_TIME = 1.0     # s; of levelling and the stationarity detector: two steps of a walk
RECENT_TIME = 10.0       # s; how long a speed, a first fix or a disagreement counts as recent
SHORTEST_GAP = 0.05      # s beyond the usual step; less is stamp jitter at any rate
LONG_GAP = 0.25          # s; interpolating across more is worse than coasting
LONGEST_COAST = 6.0      # s; a longer gap is more likely a pause than more of the same motion
NODE_SPACING = 0.5       # s between the smoother's nodes; strapdown bridges that to millimetres

# Motion that goes unseen: in a gap, while levelling, or since a sensor was locked out
UNSEEN_RATE = 0.3        # rad/s; an ordinary turn
UNSEEN_ACCEL = 1.5       # m/s²; ordinary braking
UNSEEN_TIME = 3.0        # s for which either lasts
START_SPEED = 10.0       # m/s, standard deviation; a log may begin in a moving car
LOST_SPEED = 1.0         # m/s, standard deviation; the velocity's error where the filter has lost track

# Alignment
LEVELLED_TILT = 0.1      # rad, standard deviation; what a second's acceleration of 1 m/s² leaves
HYPOTHESES = 8           # of the heading; 45° apart, each is within reach of a linear update
UNKNOWN_HEADING = 1.0    # rad, standard deviation; with more, a parked filter learns a false gyro bias
FOUND_HEADING = 0.2      # rad; a heading this well known is found, and hypotheses this close are one
PRUNE_COST = 20.0        # in twice the negative log likelihood: odds of 22,000 to 1
CLEAR_LEAD = 0.5         # likewise; less is a tie, so the output does not flicker between hypotheses
OBSERVABLE_SHARE = 0.02  # of the velocity's variance; once the heading explains this much, fixes can judge it
BEACON_SPREAD = 0.3      # m; beacons that spread less along an axis do not tell the position along it

# The gate and adaptive noise
OUTLIER_RUN = 3          # in a row can be multipath; after more, the filter may be the one that is wrong
HEAVY_TAIL = 4.0         # times the gate's threshold; a miss within that may be the filter's own
INFLATION = 400.0        # the most by which a variance grows that has proved too small: 20 times in sigma
USUAL_NIS = 1.3          # per component; real sensors reach this with nothing amiss
ADAPTATION = 0.3         # the logarithm of the process noise's growth, for each unit of NIS beyond that
SIGNIFICANCE = 4.0       # standard deviations, which chance seldom reaches

# Stationarity, and other constraints
STILL_RATE = 0.003       # rad/s, the scatter of the ticks' means; a table passes, and a hand does not
STILL_FORCE = 0.04       # m/s²; likewise, and above the noise of a cheap chip
SLOWEST_SPEED = 0.1      # m/s; what is slower may be at rest, and does not show its heading
IDLING = 4.0             # times those three; a parked machine stays under that with its motors running
LARGEST_BIAS = 0.05      # rad/s; a steady rate beyond this is a turn
LONGEST_SPIN = 60.0      # s; if a slow turn on the spot seems to last longer, the bias has changed
SWAY = 0.01              # rad; by which a car's body points beside its path, from second to second
TERRAIN_TIME = 300.0     # s in which a height that nothing holds returns; its sigma stays near 12 m
FLOOR_SIGMA = 0.02       # m, and m/s; how flat a planar body's floor is
