# Every number that Fang & Wang report, and where this project computes its counterpart.
# A value is a number or [estimate, low, high]. `all` is not tied to one backbone; `take` picks an end of a range.
- source: §3.3
  quantity: "Scenes"
  unit: "count"
  table: design
  column: scenes
  values: {all: 800}
- source: App. B
  quantity: "Oracle-positive scenes"
  unit: "count"
  table: design
  column: positive_scenes
  values: {all: 400}
- source: App. A
  quantity: "Logit rows per backbone"
  unit: "count"
  table: design
  column: logit_rows
  values: {all: 3200000}
- source: App. A
  quantity: "Transition rows per backbone"
  unit: "count"
  table: design
  column: transition_rows
  values: {all: 384000}
- source: §3.3
  quantity: "Isolated color accuracy"
  unit: "%"
  table: selectivity
  column: accuracy
  where: intended and view == 'color'
  values: {openclip: 100, siglip: 100}
- source: §3.3
  quantity: "Isolated shape accuracy"
  unit: "%"
  table: selectivity
  column: accuracy
  where: intended and view == 'shape'
  values: {openclip: 100, siglip: 100}
- source: §3.3
  quantity: "Isolated texture accuracy"
  unit: "%"
  table: selectivity
  column: accuracy
  where: intended and view == 'texture'
  values: {openclip: 74.86, siglip: 74.86}
- source: App. B
  quantity: "Uniform-target rate"
  unit: "%"
  table: uniform_target
  column: drawn
  values: {all: 3.6125}
- source: Table 1
  quantity: "R+"
  unit: "%"
  table: table1
  column: rr_positive
  values: {openclip additive: 84.2, openclip direct: 96.5, siglip additive: 96.0, siglip direct: 96.0}
- source: Table 1
  quantity: "R−"
  unit: "%"
  table: table1
  column: rr_negative
  values: {openclip additive: 8.2, openclip direct: 15.5, siglip additive: 22.5, siglip direct: 23.2}
- source: Table 1
  quantity: "Γ"
  unit: "pp"
  table: table1
  column: gamma
  values: {openclip additive: [76.0, 71.5, 80.2], openclip direct: [81.0, 77.0, 85.0], siglip additive: [73.5, 69.0, 78.0], siglip direct: [72.7, 68.0, 77.2]}
- source: Table 1
  quantity: "Oracle balanced accuracy"
  unit: "%"
  table: table1
  column: balanced_accuracy
  values: {openclip additive: 88.0, openclip direct: 90.5, siglip additive: 86.8, siglip direct: 86.4}
- source: App. B
  quantity: "Scenes that reverse"
  unit: "%"
  table: overall_rates
  column: rate
  where: unit == 'scenes'
  values: {openclip additive: 46.3, openclip direct: 56.0, siglip additive: 59.2, siglip direct: 59.6}
- source: App. B
  quantity: "Pairs that reverse"
  unit: "%"
  table: overall_rates
  column: rate
  where: unit == 'pairs'
  values: {openclip additive: 29.8, openclip direct: 36.0, siglip additive: 36.7, siglip direct: 41.0}
- source: Table 3
  quantity: "color-shape reversals"
  unit: "%"
  table: table3
  column: rate
  where: pair == 'color-shape'
  values: {openclip additive: [7.0, 5.2, 8.8], openclip direct: [15.4, 12.9, 18.0], siglip additive: [5.8, 4.2, 7.5], siglip direct: [17.0, 14.4, 19.6]}
- source: Table 3
  quantity: "color-texture reversals"
  unit: "%"
  table: table3
  column: rate
  where: pair == 'color-texture'
  values: {openclip additive: [41.0, 37.6, 44.5], openclip direct: [45.6, 42.1, 49.1], siglip additive: [52.2, 48.8, 55.6], siglip direct: [52.8, 49.4, 56.1]}
- source: Table 3
  quantity: "shape-texture reversals"
  unit: "%"
  table: table3
  column: rate
  where: pair == 'shape-texture'
  values: {openclip additive: [41.5, 38.1, 44.9], openclip direct: [47.0, 43.5, 50.4], siglip additive: [52.0, 48.5, 55.2], siglip direct: [53.2, 49.8, 56.8]}
- source: App. B
  quantity: "Deranged balanced accuracy"
  unit: "%"
  table: derangement
  column: balanced_accuracy
  where: queries == 'deranged'
  values: {openclip additive: 50.25, openclip direct: 52.63, siglip additive: 48.88, siglip direct: 51.0}
- source: App. B
  quantity: "Deranged Γ"
  unit: "pp"
  table: derangement
  column: gamma
  where: queries == 'deranged'
  values: {openclip additive: 0.5, openclip direct: 5.25, siglip additive: -2.25, siglip direct: 2.0}
- source: App. C
  quantity: "Semantic-target observations"
  unit: "count"
  table: table4
  column: observations
  values: {all: 20670}
- source: Table 4
  quantity: "Oracle-action agreement"
  unit: "%"
  table: table4
  column: agreement
  values: {openclip additive: 92.06, openclip direct: 92.75, siglip additive: 94.74, siglip direct: 94.84}
- source: Table 4
  quantity: "Modal baseline"
  unit: "%"
  table: table4
  column: baseline
  values: {all: 61.44}
- source: Table 4
  quantity: "Improvement over baseline"
  unit: "pp"
  table: table4
  column: improvement
  values: {openclip additive: [30.62, 29.97, 31.28], openclip direct: [31.31, 30.65, 31.97], siglip additive: [33.3, 32.66, 33.95], siglip direct: [33.4, 32.78, 34.01]}
- source: App. C
  quantity: "Switch rate, lowest"
  unit: "%"
  table: table4
  column: switch
  take: min
  values: {all: 85.6}
- source: App. C
  quantity: "Switch rate, highest"
  unit: "%"
  table: table4
  column: switch
  take: max
  values: {all: 90.4}
- source: App. C
  quantity: "Direction rate, lowest"
  unit: "%"
  table: table4
  column: direction
  take: min
  values: {all: 82.0}
- source: App. C
  quantity: "Direction rate, highest"
  unit: "%"
  table: table4
  column: direction
  take: max
  values: {all: 87.1}
- source: App. D
  quantity: "Adaptive advantage"
  unit: "nats × steps"
  table: adaptive_advantage
  column: advantage
  values: {openclip additive: [0.562, 0.504, 0.621], openclip direct: [0.447, 0.394, 0.501], siglip additive: [0.441, 0.4, 0.482], siglip direct: [0.447, 0.401, 0.491]}
- source: App. D
  quantity: "Regime interaction"
  unit: "nats × steps"
  table: adaptive_advantage
  column: interaction
  values: {openclip additive: -0.075, openclip direct: -0.072, siglip additive: 0.003, siglip direct: -0.002}
- source: Table 5
  quantity: "Gain across modes"
  unit: "nats"
  table: table5
  column: gain
  where: transfer == 'mode'
  values: {openclip additive: [0.689, 0.639, 0.74], openclip direct: [0.623, 0.567, 0.678], siglip additive: [0.73, 0.684, 0.777], siglip direct: [0.714, 0.668, 0.761]}
- source: Table 5
  quantity: "Gain across wordings"
  unit: "nats"
  table: table5
  column: gain
  where: transfer == 'wording'
  values: {openclip additive: [0.56, 0.506, 0.614], openclip direct: [0.582, 0.532, 0.631], siglip additive: [0.534, 0.494, 0.575], siglip direct: [0.586, 0.542, 0.63]}
- source: Table 5
  quantity: "Gain from OpenCLIP to SigLIP, or back"
  unit: "nats"
  table: table5
  column: gain
  where: transfer == 'backbone' and target_backbone in [@openclip, @siglip]
  values: {openclip additive: [0.642, 0.596, 0.689], openclip direct: [0.701, 0.655, 0.748], siglip additive: [0.587, 0.525, 0.649], siglip direct: [0.693, 0.636, 0.748]}
- source: Table 2
  quantity: "Gain across modes, lowest"
  unit: "nats"
  table: table5
  column: gain
  where: transfer == 'mode'
  take: min
  values: {all: 0.623}
- source: Table 2
  quantity: "Gain across modes, highest"
  unit: "nats"
  table: table5
  column: gain
  where: transfer == 'mode'
  take: max
  values: {all: 0.73}
- source: Table 2
  quantity: "Agreement across modes, lowest"
  unit: "%"
  table: table5
  column: agreement
  where: transfer == 'mode'
  take: min
  values: {all: 88.5}
- source: Table 2
  quantity: "Agreement across modes, highest"
  unit: "%"
  table: table5
  column: agreement
  where: transfer == 'mode'
  take: max
  values: {all: 94.5}
- source: Table 2
  quantity: "Gain across wordings, lowest"
  unit: "nats"
  table: table5
  column: gain
  where: transfer == 'wording'
  take: min
  values: {all: 0.534}
- source: Table 2
  quantity: "Gain across wordings, highest"
  unit: "nats"
  table: table5
  column: gain
  where: transfer == 'wording'
  take: max
  values: {all: 0.586}
- source: Table 2
  quantity: "Agreement across wordings, lowest"
  unit: "%"
  table: table5
  column: agreement
  where: transfer == 'wording'
  take: min
  values: {all: 88.4}
- source: Table 2
  quantity: "Agreement across wordings, highest"
  unit: "%"
  table: table5
  column: agreement
  where: transfer == 'wording'
  take: max
  values: {all: 92.1}
- source: Table 2
  quantity: "Gain across backbones, lowest"
  unit: "nats"
  table: table5
  column: gain
  where: transfer == 'backbone' and source_backbone in [@openclip, @siglip] and target_backbone in [@openclip, @siglip]
  take: min
  values: {all: 0.587}
- source: Table 2
  quantity: "Gain across backbones, highest"
  unit: "nats"
  table: table5
  column: gain
  where: transfer == 'backbone' and source_backbone in [@openclip, @siglip] and target_backbone in [@openclip, @siglip]
  take: max
  values: {all: 0.701}
- source: Table 2
  quantity: "Agreement across backbones, lowest"
  unit: "%"
  table: table5
  column: agreement
  where: transfer == 'backbone' and source_backbone in [@openclip, @siglip] and target_backbone in [@openclip, @siglip]
  take: min
  values: {all: 85.4}
- source: Table 2
  quantity: "Agreement across backbones, highest"
  unit: "%"
  table: table5
  column: agreement
  where: transfer == 'backbone' and source_backbone in [@openclip, @siglip] and target_backbone in [@openclip, @siglip]
  take: max
  values: {all: 89.9}
- source: App. E
  quantity: "Opportunity gain"
  unit: "nats"
  table: opportunity
  column: gain
  values: {openclip additive: [0.698, 0.65, 0.749], openclip direct: [0.752, 0.704, 0.8], siglip additive: [0.727, 0.682, 0.772], siglip direct: [0.745, 0.7, 0.79]}
- source: App. E
  quantity: "On-policy switch rate"
  unit: "%"
  table: opportunity
  column: switch_rate
  values: {openclip additive: 42.5, openclip direct: 46.6, siglip additive: 52.9, siglip direct: 53.5}
