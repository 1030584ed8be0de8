"""Every tuned constant between attempts and the verdict, with its reason. Users' limits are in `_options`."""

# Shares and intervals

# How often an interval may miss. A test has many steps, and at 5% one healthy DUT in 100 is given a limit.
ERROR_RATE = 0.01
# Under this share of the main thing, something is beside the point: a sender, a node, a capture's loss.
MINOR_SHARE = 0.1
NEARLY_ALL = 1 - MINOR_SHARE
# One figure is clearly larger than another at this ratio: more than step lengths or medians differ by chance.
CLEARLY_MORE = 1.5

# Finding steps

# Arrivals are counted in windows this long. It gives a 3 s step five, and is no multiple of a usual tick.
WINDOW_S = 0.45
# Generators stall for less than this; scripts that sleep between trials do so for longer.
PAUSE_S = 2.0
# Random arrivals leave a gap of this many mean gaps once in 160,000.
RARE_GAP = 12
# No generator holds its rate better than this within a step, so levels this close are one.
PACING_ERROR = 0.02
# Each level costs this times ln(windows). At 2 random arrivals split a step; at 8 steps 5% apart merge.
LEVEL_PENALTY = 4
# A level has a height and an edge, which by chance alone explain about this much squared error.
RAMP_PENALTY = 3
# Shorter is a generator's stall or the edge between two steps, unless it has as many attempts as a search's
# trial.
SHORTEST_STEP_S, LARGE_TRIAL = 1.7, 500
# Fewer attempts have no rate, and twice as many are the least that can be judged.
FEWEST_ATTEMPTS = 5
JUDGED_ATTEMPTS = 2 * FEWEST_ATTEMPTS
# A change of rate that takes less is the way from one step to the next.
SHORTEST_RAMP_S = 6.0
# A ramp's slices are 1% of it at the finest, since no load is measured better.
MOST_SLICES = 100
# Attempts a second. Keep-alives and people stay under the first; nobody tests under the second.
TRICKLE_RATE, SLOWEST_RATE = 2.0, 0.05
# Media is the load once this share of answered calls send it through the DUT.
RELAYED_SHARE = 0.25
# Lengths that differ by this ratio were meant to.
VARIED = 1.2
# Voznak's bursts last 1 s, and his storms five of them. These leave room for a slow generator.
LONGEST_BURST_S, LONGEST_STORM_S = 2.5, 7.0

# Judging steps

# A median has leapt at this many times its unloaded value. In lab recordings the worst good step had 2.6,
# and the mildest overload 5.5.
LEAP_FACTOR = 3.5
# And by this much: the worst good step rose by 21 ms, and the mildest overload by 56.
NOTICEABLE_MS = 35.0
# The same for jitter. It is a guess, since no recording had such a leap.
NOTICEABLE_JITTER_MS = 5.0
# Audio has stopped once it is missing for this long. The two ends of a call stop within a round trip.
AUDIO_STOPPED_S = 1.0
# Delay that grows by 1 ms each second means 0.1% more arrivals than completions. Slower growth is drift.
BACKLOG_GROWTH = 0.001
# Trouble has ended after this long without any: three retransmissions of a request would have shown.
CALM_S = 3.0
# So many moments of bad media in a step may be mishaps. A third makes waves, as it does in signalling.
MOST_UPSETS = 2
# Seconds of work that a DUT can take on unseen: a rate limiter's usual burst, and a queue before its leap.
ABSORBED_WORK_S, QUEUED_WORK_S = 0.25, NOTICEABLE_MS * CLEARLY_MORE / 1000
# Repeats of one paced load measure this close. RFC 7502's search tries loads that are only 1% apart.
SAME_LOAD = 0.005
# The generator has lost its footing once it resends this many answered requests for each attempt.
NEEDLESS_SHARE = 0.01
# Three timeouts, so that a backlog has time to turn into failures. A step this long is also a soak.
FULL_STEP_S = 90
