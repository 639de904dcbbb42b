format: 1
seed: 20280823
bootstrap_seed: 20280826
replanning_seed: 20280827
scenes_per_regime: 50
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
  shape redundant 1:
    oracle: any
    counts:
      color: [3, 3]
      shape: [9, 12]
      texture: [9, 12]
      color & shape: [color, color]
      color & texture: [1, 1]
      shape & texture: [3, 4]
  shape redundant 2:
    oracle: any
    counts:
      color: [3, 3]
      shape: [9, 12]
      texture: [9, 12]
      color & shape: [color, color]
      color & texture: [1, 1]
      shape & texture: [3, 4]
  shape redundant 3:
    oracle: any
    counts:
      color: [3, 3]
      shape: [9, 12]
      texture: [9, 12]
      color & shape: [color, color]
      color & texture: [1, 1]
      shape & texture: [3, 4]
  shape redundant 4:
    oracle: any
    counts:
      color: [3, 3]
      shape: [9, 12]
      texture: [9, 12]
      color & shape: [color, color]
      color & texture: [1, 1]
      shape & texture: [3, 4]
  shape redundant 5:
    oracle: any
    counts:
      color: [3, 3]
      shape: [9, 12]
      texture: [9, 12]
      color & shape: [color, color]
      color & texture: [1, 1]
      shape & texture: [3, 4]
  shape redundant 6:
    oracle: any
    counts:
      color: [3, 3]
      shape: [9, 12]
      texture: [9, 12]
      color & shape: [color, color]
      color & texture: [1, 1]
      shape & texture: [3, 4]
  shape redundant 7:
    oracle: any
    counts:
      color: [3, 3]
      shape: [9, 12]
      texture: [9, 12]
      color & shape: [color, color]
      color & texture: [1, 1]
      shape & texture: [3, 4]
  shape redundant 8:
    oracle: any
    counts:
      color: [5, 5]
      shape: [9, 12]
      texture: [9, 12]
      color & shape: [color, color]
      color & texture: [1, 1]
      shape & texture: [3, 4]
  texture redundant 1:
    oracle: any
    counts:
      color: [5, 5]
      shape: [9, 12]
      texture: [9, 12]
      color & texture: [color, color]
      color & shape: [1, 1]
      shape & texture: [3, 4]
  texture redundant 2:
    oracle: any
    counts:
      color: [5, 5]
      shape: [9, 12]
      texture: [9, 12]
      color & texture: [color, color]
      color & shape: [1, 1]
      shape & texture: [3, 4]
  texture redundant 3:
    oracle: any
    counts:
      color: [5, 5]
      shape: [9, 12]
      texture: [9, 12]
      color & texture: [color, color]
      color & shape: [1, 1]
      shape & texture: [3, 4]
  texture redundant 4:
    oracle: any
    counts:
      color: [5, 5]
      shape: [9, 12]
      texture: [9, 12]
      color & texture: [color, color]
      color & shape: [1, 1]
      shape & texture: [3, 4]
  texture redundant 5:
    oracle: any
    counts:
      color: [5, 5]
      shape: [9, 12]
      texture: [9, 12]
      color & texture: [color, color]
      color & shape: [1, 1]
      shape & texture: [3, 4]
  texture redundant 6:
    oracle: any
    counts:
      color: [5, 5]
      shape: [9, 12]
      texture: [9, 12]
      color & texture: [color, color]
      color & shape: [1, 1]
      shape & texture: [3, 4]
  texture redundant 7:
    oracle: any
    counts:
      color: [5, 5]
      shape: [9, 12]
      texture: [9, 12]
      color & texture: [color, color]
      color & shape: [1, 1]
      shape & texture: [3, 4]
  texture redundant 8:
    oracle: any
    counts:
      color: [3, 3]
      shape: [9, 12]
      texture: [9, 12]
      color & texture: [color, color]
      color & shape: [1, 1]
      shape & texture: [3, 4]
