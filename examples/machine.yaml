# When should a machine be serviced?  python train.py algo=value_iteration env=mdp env.file=...
start: good
terminal: [scrapped]
states:
  good:
    run:
      - {to: good, p: 0.8, reward: 10}
      - {to: worn, p: 0.2, reward: 10}
  worn:
    run:
      - {to: worn, p: 2/3, reward: 8}
      - {to: broken, p: 1/3, reward: 0}
    service: {to: good, reward: -5}
  broken:
    repair: {to: good, reward: -40}
    sell: {to: scrapped, reward: 15}
