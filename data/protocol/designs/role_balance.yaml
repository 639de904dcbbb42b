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
  'positive: color > shape > texture':
    oracle: positive
    counts:
      color: [3, 5]
      shape: [color + 3, 10]
      color & shape: [color, color]
      texture: [11, 13]
      color & texture: [1, 1]
      shape & texture: [1, 1]
  'negative: color > shape > texture':
    oracle: negative
    counts:
      color: [3, 5]
      shape: [color + 3, 10]
      color & shape: [1, 4]
      texture: [11, 13]
      color & texture: [1, 4]
      shape & texture: [1, 4]
  'positive: color > texture > shape':
    oracle: positive
    counts:
      color: [3, 5]
      texture: [color + 3, 10]
      color & texture: [color, color]
      shape: [11, 13]
      color & shape: [1, 1]
      shape & texture: [1, 1]
  'negative: color > texture > shape':
    oracle: negative
    counts:
      color: [3, 5]
      texture: [color + 3, 10]
      color & texture: [1, 4]
      shape: [11, 13]
      color & shape: [1, 4]
      shape & texture: [1, 4]
  'positive: shape > color > texture':
    oracle: positive
    counts:
      shape: [3, 5]
      color: [shape + 3, 10]
      color & shape: [shape, shape]
      texture: [11, 13]
      shape & texture: [1, 1]
      color & texture: [1, 1]
  'negative: shape > color > texture':
    oracle: negative
    counts:
      shape: [3, 5]
      color: [shape + 3, 10]
      color & shape: [1, 4]
      texture: [11, 13]
      shape & texture: [1, 4]
      color & texture: [1, 4]
  'positive: shape > texture > color':
    oracle: positive
    counts:
      shape: [3, 5]
      texture: [shape + 3, 10]
      shape & texture: [shape, shape]
      color: [11, 13]
      color & shape: [1, 1]
      color & texture: [1, 1]
  'negative: shape > texture > color':
    oracle: negative
    counts:
      shape: [3, 5]
      texture: [shape + 3, 10]
      shape & texture: [1, 4]
      color: [11, 13]
      color & shape: [1, 4]
      color & texture: [1, 4]
  'positive: texture > color > shape':
    oracle: positive
    counts:
      texture: [3, 5]
      color: [texture + 3, 10]
      color & texture: [texture, texture]
      shape: [11, 13]
      shape & texture: [1, 1]
      color & shape: [1, 1]
  'negative: texture > color > shape':
    oracle: negative
    counts:
      texture: [3, 5]
      color: [texture + 3, 10]
      color & texture: [1, 4]
      shape: [11, 13]
      shape & texture: [1, 4]
      color & shape: [1, 4]
  'positive: texture > shape > color':
    oracle: positive
    counts:
      texture: [3, 5]
      shape: [texture + 3, 10]
      shape & texture: [texture, texture]
      color: [11, 13]
      color & texture: [1, 1]
      color & shape: [1, 1]
  'negative: texture > shape > color':
    oracle: negative
    counts:
      texture: [3, 5]
      shape: [texture + 3, 10]
      shape & texture: [1, 4]
      color: [11, 13]
      color & texture: [1, 4]
      color & shape: [1, 4]
