// The first page's game. GAME, from book/game.py, holds every number and verdict. A state is a bit mask of known cues.
{
  const game = document.getElementById("game");
  const [board, cueList, says] = ["board", "cues", "says"].map((name) => document.getElementById(`game-${name}`));
  const chooser = game.querySelector("select");
  const british = (text) => text.replace("color", "colour");
  const capital = (text) => text[0].toUpperCase() + text.slice(1);
  const toNumber = (text) => Number(text.replace("−", "-"));
  const kind = (scene) => (scene.positive ? "built to make two cues swap places" : "built so that no cues swap places");
  const names = GAME.cues.map(british);
  const cues = [...names.keys()];
  let state = 0;

  const isKnown = (cue) => Boolean(state & (1 << cue));
  const listed = (some) => new Intl.ListFormat("en-GB").format(some.map((cue) => names[cue]));

  function element(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  }

  function drawObject(scene, seen, object) {
    const tile = scene.tiles[state][object];
    const percent = seen.percent[state][object];
    const picture = element("div", "picture");
    picture.style.setProperty("--column", tile % GAME.tilesInARow);
    picture.style.setProperty("--row", Math.floor(tile / GAME.tilesInARow));
    picture.setAttribute("role", "img");
    const visible = scene.objects[object].filter((_, cue) => isKnown(cue)).join(" ") || "hidden";
    picture.setAttribute("aria-label", object === scene.target ? `${visible}, the target` : visible);

    const cell = element("div", "object", picture, element("span", "percent", `${percent}%`));
    cell.setAttribute("role", "listitem");
    cell.classList.toggle("target", object === scene.target);
    cell.classList.toggle("unlikely", toNumber(percent) < 0.5);
    cell.style.setProperty("--share", toNumber(percent) / Math.max(...seen.percent[state].map(toNumber)));
    return cell;
  }

  function drawCue(seen, cue) {
    const button = cueList.children[cue];
    const worth = seen.worth[state][cue];
    const name = element("b", "", capital(names[cue]));
    button.setAttribute("aria-pressed", isKnown(cue));
    if (isKnown(cue)) {
      button.replaceChildren(name, " ", element("span", "", "uncovered"), " ", element("small", "", "Hide it"));
      button.style.setProperty("--share", 0);
    } else {
      const earlier = element("small", "", state ? `${seen.worth[0][cue]} at first` : "Uncover it");
      button.replaceChildren(
        name,
        " ",
        element("span", "", element("span", "verb", "worth "), element("b", "worth", worth), " nats"),
        " ",
        earlier,
      );
      button.style.setProperty("--share", Math.max(0, toNumber(worth)) / Math.log(seen.percent[0].length));
    }
  }

  // What has become of the two cues that are left after a first one.
  function comparison(scene, seen, left) {
    const leader = seen.best[state];
    const other = left.find((cue) => cue !== leader);
    const [a, b] = [names[leader], names[other]];
    const at = (when, first, second) => `${seen.worth[when][first]} to ${seen.worth[when][second]}`;
    const nearly = seen === scene.model ? `, to within the margin of ${GAME.margin} nats` : "";
    const now = at(state, leader, other);
    switch (seen.verdict[state]) {
      case "reversal":
        return [
          element("b", "", `${capital(listed(left))} have swapped places: a reversal.`),
          ` At the start ${b} led, ${at(0, other, leader)}. Now ${a} leads, ${now}.`,
          scene.oracle.verdict[state] === "reversal"
            ? ""
            : " The perfect counter has no such swap, so it comes from how SigLIP sees.",
        ];
      case "level now":
        return [`No swap: neither cue leads now. ${capital(a)} and ${b} are level at ${now}${nearly}.`];
      case "level at first":
        return [`No swap: ${listed(left)} were level at the start${nearly}. Now ${a} leads, ${now}.`];
      default:
        return [`No swap: ${a} was ahead of ${b} at the start. Now ${a} still leads, ${now}.`];
    }
  }

  function counted(scene, left) {
    const [first, second] = left.map((cue) => scene.counts[state | (1 << cue)]);
    const known = listed(cues.filter(isKnown));
    return `Of the ${scene.counts[state]} objects that match in ${known}, ${names[left[0]]} would leave ${first} and ${names[left[1]]} ${second}.`;
  }

  function comment(scene, seen) {
    const left = cues.filter((cue) => !isKnown(cue));
    const chance = `${seen === scene.model ? "SigLIP" : "The counter"} gives the boxed object ${seen.percent[state][scene.target]}%.`;
    if (left.length === 3) {
      return [
        `This scene was ${kind(scene)}. Every cue is hidden, so each object has the same chance. Uncover one, and watch what the other two are worth.`,
      ];
    }
    if (left.length === 2)
      return [...comparison(scene, seen, left), " ", element("span", "why", counted(scene, left), " ", chance)];
    return [chance, left.length ? " One cue is left." : " Start again to try another order."];
  }

  function draw() {
    const scene = GAME.scenes[chooser.selectedIndex];
    const seen = scene[game.querySelector("[name=observer]:checked").value];
    game.querySelector("#game-query b").textContent = scene.query;
    board.replaceChildren(...scene.objects.map((_, object) => drawObject(scene, seen, object)));
    for (const cue of cues) drawCue(seen, cue);
    says.replaceChildren(...comment(scene, seen));
    says.classList.toggle("reversal", seen.verdict[state] === "reversal");
  }

  function show(next) {
    state = next;
    draw();
  }

  // On a phone, the query is more than a screen above the buttons.
  function restart() {
    show(0);
    game.querySelector("#game-query").scrollIntoView({ block: "nearest" });
  }

  for (const scene of GAME.scenes) {
    const label = capital(kind(scene));
    if (chooser.lastChild?.label !== label) chooser.append(Object.assign(element("optgroup", ""), { label }));
    chooser.lastChild.append(new Option(`Scene ${scene.id}: ${british(scene.regime)}`, scene.id));
  }
  for (const cue of cues) {
    cueList.appendChild(element("button", "")).addEventListener("click", () => show(state ^ (1 << cue)));
  }
  chooser.addEventListener("change", restart);
  game.querySelector("[role=radiogroup]").addEventListener("change", draw);
  game.querySelector("#game-again").addEventListener("click", restart);
  game.querySelector("#game-next").addEventListener("click", () => {
    chooser.selectedIndex = (chooser.selectedIndex + 1) % chooser.length;
    restart();
  });

  board.style.setProperty("--tiles", GAME.tilesInARow);
  draw();
  game.hidden = false;
  document.getElementById("still").hidden = true;
}
