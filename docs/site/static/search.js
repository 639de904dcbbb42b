// Sphinx finds the pages. This puts first the one that explains the word, and quotes each. BOOK is from book/search.py.
{
  const EXCERPT = 240;
  const stemmer = new Stemmer();
  const stems = new Map();
  const stem = (word) => stems.get(word) ?? stems.set(word, stemmer.stemWord(word)).get(word);
  const wordsOf = (text) => splitQuery(text.toLowerCase());
  const withoutStopwords = (text) => wordsOf(text).filter((word) => !stopwords.has(word));
  const key = (words) => words.map(stem).join(" ");

  // The book is in British spelling, and many of its readers type the American.
  const SPELLINGS = Object.entries({
    analyze: "analyse",
    behavior: "behaviour",
    center: "centre",
    color: "colour",
    gray: "grey",
    license: "licence",
  });
  const inBritish = (word) => SPELLINGS.find(([american]) => stem(american) === stem(word.toLowerCase()))?.[1] ?? word;

  // As in Sphinx, a word that the index lacks may be a part of another.
  function matcher(word) {
    const wanted = stem(word);
    const isWhole = wanted.length < 3 || Object.hasOwn(Search._index.terms, wanted);
    return (other) => stem(other) === wanted || (!isWhole && other.includes(wanted));
  }

  function understand(query) {
    const spellings = [...new Set([query, query.replace(/\p{Letter}+/gu, inBritish)])];
    const keys = spellings.flatMap((text) => [key(wordsOf(text)), key(withoutStopwords(text))]);
    const isAsked = (text) => keys.includes(key(wordsOf(text)));
    const term = BOOK.terms.find(({ names }) => names.some(isAsked));
    const synonyms = term?.names ?? [];
    const phrasings = [...spellings, ...synonyms.filter((name) => wordsOf(name).length === 1)];
    keys.push(...synonyms.map((name) => key(wordsOf(name))));
    return { term, phrasings, isAsked, matchers: phrasings.map((text) => withoutStopwords(text).map(matcher)) };
  }

  // A passage counts for the share of the query that it has, and more if it stresses that: the book does so to define a word.
  function weigh(passage, { matchers, isAsked }) {
    const words = wordsOf(passage.text);
    const share = Math.max(...matchers.map((all) => all.filter((fits) => words.some(fits)).length / (all.length || 1)));
    const marks = words.filter((word) => matchers.flat().some((fits) => fits(word)));
    return { ...passage, marks, weight: share && share + passage.stressed.some(isAsked) };
  }

  function results(query) {
    const asked = understand(query);
    const found = asked.phrasings.flatMap((text) => Search._performSearch(...Search._parseQuery(text)).reverse());
    if (asked.term) found.push([asked.term.page, "", "", null, 0]);
    const byPlace = new Map();
    for (const [page, name, anchor, , score, , kind] of found) {
      const place = kind === "object" ? page + anchor : page;
      if (byPlace.has(place)) continue;
      const passages = BOOK.passages[page].filter(({ id }) => kind !== "object" || `#${id}` === anchor);
      const weighed = passages.map((each) => weigh(each, asked)).sort((a, b) => b.weight - a.weight);
      const mentions = weighed.filter(({ weight }) => weight >= 1).length;
      if (!weighed[0]?.weight) continue; // only its folded code has the word, or a line that every notebook has
      const title = kind === "object" ? name : Search._index.titles[Search._index.docnames.indexOf(page)];
      const explains = asked.term ? 2 * (page === asked.term.page) + (page === BOOK.glossary) : 0;
      const isRecord = /^(data\/protocol|CHANGELOG)/.test(page);
      const rank = 1000 * explains + 20 * (weighed[0].weight - 2 * isRecord) + score + Math.log1p(mentions);
      byPlace.set(place, {
        page,
        title,
        rank,
        passage: weighed[0],
        marks: new Set(weighed.flatMap(({ marks }) => marks)),
      });
    }
    localStorage.removeItem("sphinx_highlight_terms"); // each link names its own words
    return [...byPlace.values()].sort((a, b) => b.rank - a.rank);
  }

  function excerpt({ text, marks }) {
    const pieces = text.split(/([\p{Letter}\p{Number}_]+)/u);
    const isMarked = (piece) => marks.includes(piece.toLowerCase());
    const first = pieces.slice(0, Math.max(0, pieces.findIndex(isMarked))).join("").length;
    const start = Math.max(0, Math.min(first - EXCERPT / 2, text.length - EXCERPT));
    const quoted = Object.assign(document.createElement("p"), { className: "context" });
    let at = 0;
    for (const piece of pieces) {
      if (at >= start && at < start + EXCERPT) {
        quoted.append(
          isMarked(piece)
            ? Object.assign(document.createElement("span"), { className: "highlighted", textContent: piece })
            : piece,
        );
      }
      at += piece.length;
    }
    if (start > 0) quoted.prepend("…");
    if (start + EXCERPT < text.length) quoted.append("…");
    return quoted;
  }

  Search.query = (query) => {
    const listed = results(query);
    for (const { page, title, passage, marks } of listed) {
      // Sphinx marks parts of words too, so one Latin letter would light up the whole page.
      const highlight = [...marks].filter((word) => !/^[a-z]$/.test(word)).join(" ");
      const link = Object.assign(document.createElement("a"), {
        href: `${page}.html?${new URLSearchParams({ highlight })}#${passage.id}`,
      });
      link.textContent = new DOMParser().parseFromString(title, "text/html").body.textContent;
      Search.output.appendChild(document.createElement("li")).append(link, excerpt(passage));
    }
    Search.stopPulse();
    Search.status.textContent = listed.length
      ? `${listed.length} found.`
      : "No page has all of those words. Try fewer, or the glossary.";
  };
}
