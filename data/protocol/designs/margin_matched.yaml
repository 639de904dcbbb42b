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
templates: ['the {color} {texture} {shape}', 'the {texture} {color} {shape}', 'a photo of the {color} {texture}
    {shape}', 'the {shape} that is {color} and {texture}', 'a {texture} {shape} in {color}', 'the {color} {shape}
    with a {texture} pattern', 'find the {color} {texture} {shape}', 'a {shape} which is {texture} and {color}',
  'a {texture} {shape} colored {color}', 'an image of a {texture} and {color} {shape}']
probes: {color: 'the {color} object', shape: 'the {shape}', texture: 'the {texture} object'}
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
  color strongest, kept in order:
    oracle: concordant
    counts:
      color: [3, 4]
      shape: [7, 8]
      texture: [15, 17]
      color & shape: [1, 1]
      color & texture: [2, 2]
      shape & texture: [4, 5]
  shape strongest, kept in order:
    oracle: concordant
    counts:
      shape: [3, 4]
      color: [7, 8]
      texture: [15, 17]
      color & shape: [1, 1]
      shape & texture: [2, 2]
      color & texture: [4, 5]
