format: 1
seed: 20280823
bootstrap_seed: 20280826
replanning_seed: 20280827
scenes_per_regime: 200
candidates: 25
attributes:
  color: [red, green, blue, yellow, purple, orange]
  object: [car, house, shirt, bell, airplane, cup]
  surface: [brick, grass, gravel]
words: {}
templates: ['the {color} {object} made of {surface}']
probes: {color: 'the {color} object', object: 'the {object}', surface: 'the object made of {surface}'}
style:
  resolution: 224
  background: '#ffffff'
  ink: '#ffffff'
  palette: {}
  neutral_color: '#8c8c8c'
  neutral_shape: blob
  object_size: 0.8
  pattern_size: 0.11
  variants: 1
regimes:
  color strongest:
    oracle: positive
    counts:
      color: [3, 5]
      object: [color + 3, 10]
      color & object: [color, color]
      surface: [11, 13]
      color & surface: [1, 1]
      object & surface: [1, 1]
  object strongest:
    oracle: positive
    counts:
      object: [3, 5]
      color: [object + 3, 10]
      color & object: [object, object]
      surface: [11, 13]
      object & surface: [1, 1]
      color & surface: [1, 1]
  matched singleton:
    oracle: negative
    counts:
      color: [6, 9]
      object: [color, color]
      surface: [color, color]
      color & object: [1, 4]
      color & surface: [1, 4]
      object & surface: [1, 4]
  weak complementary:
    oracle: negative
    counts:
      color: [9, 13]
      object: [9, 13]
      surface: [9, 13]
      color & object: [2, 4]
      color & surface: [2, 4]
      object & surface: [2, 4]
crops: ../../photographs/crops.csv
