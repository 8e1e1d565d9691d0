defaults: [sac]
_target_: tqc.TQC
critics: 2
quantiles: 25
dropped: 2
