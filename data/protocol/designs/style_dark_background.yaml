format: 1
seed: 20280823
bootstrap_seed: 20280826
replanning_seed: 20280827
scenes_per_regime: 200
candidates: 25
attributes:
  color: [red, green, blue, yellow, purple, orange]
  shape: [circle, square, triangle, star, heart, cross]
  texture: [striped, dotted, checkered, wavy]
words: {}
templates: ['the {color} {texture} {shape}']
probes: {color: 'the {color} object', shape: 'the {shape}', texture: 'the {texture} object'}
style:
  resolution: 224
  background: '#181818'
  ink: '#181818'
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
      shape: [color + 3, 10]
      color & shape: [color, color]
      texture: [11, 13]
      color & texture: [1, 1]
      shape & texture: [1, 1]
  shape strongest:
    oracle: positive
    counts:
      shape: [3, 5]
      color: [shape + 3, 10]
      color & shape: [shape, shape]
      texture: [11, 13]
      shape & texture: [1, 1]
      color & texture: [1, 1]
  matched singleton:
    oracle: negative
    counts:
      color: [6, 9]
      shape: [color, color]
      texture: [color, color]
      color & shape: [1, 4]
      color & texture: [1, 4]
      shape & texture: [1, 4]
  weak complementary:
    oracle: negative
    counts:
      color: [9, 13]
      shape: [9, 13]
      texture: [9, 13]
      color & shape: [2, 4]
      color & texture: [2, 4]
      shape & texture: [2, 4]
