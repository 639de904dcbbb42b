"""What a reader of the site can see."""

# Its top, middle and bottom are on the screen, with nothing over them.
IS_IN_VIEW = """(selector) => {
  const element = document.querySelector(selector);
  const { left, width, top, height } = element.getBoundingClientRect();
  const at = (share) => document.elementFromPoint(left + width / 2, top + share * height);
  return [0.1, 0.5, 0.9].every((share) => element.contains(at(share)));
}"""
