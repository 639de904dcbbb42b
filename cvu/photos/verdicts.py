"""The two answers of notebook 21. A null counts only if the test had room to find something."""

import pandas as pd

from cvu.display.answers import Answer, Verdict, counted, no_verdict, range_of
from cvu.display.prose import extent, tally
from cvu.display.tables import with_interval
from cvu.photos.passes import AT_CHANCE, PASS, RULES, TOO_FEW, Passes


def on_ranking_again(passes: Passes) -> Answer:
    """The plan's main test: attention, at each tower's primary setting."""
    tested, refusal = _tested(passes)
    gains = tested.gains()
    main, control = (tested.primary(gains[gains.rule == rule]) for rule in RULES)
    numbers = {
        f"Gain for {row.backbone}, with {row.kept} tokens kept after layer {row.layer}": (
            f"{with_interval(row.gain, row.gain_low, row.gain_high, 2)} nats"
        )
        for row in main.itertuples()
    }
    numbers["What a ranking that lost nothing would gain"] = range_of(main, "possible")
    if passes.has_intervals:
        numbers["The smallest gain that the test can detect"] = range_of(main, "needed")
    question = "Does ranking the tokens again clearly beat ranking them once?"
    return Answer(question, refusal or _on_gain(main, control), numbers)


def _on_gain(main: pd.DataFrame, control: pd.DataFrame) -> Verdict:
    helps = main.gain_low > 0
    if not helps.any() and not (main.possible >= main.needed).any():
        return no_verdict("Even a ranking that lost nothing would gain too little to show.", main.backbone)
    if not helps.any() and not (control.gain_low > 0).any():
        return no_verdict("The positive control does not gain either.", main.backbone)
    return counted(helps, main.backbone)


def on_time(passes: Passes) -> Answer:
    """Every ranked pass against a smaller picture that takes as long."""
    tested, refusal = _tested(passes)
    table = tested.table()
    ranked = table.merge(tested.over_smaller(tested.accuracy), on=PASS)
    main = tested.primary(ranked.query("rule == 'attention' and ranking == 'conditional'")).set_index("backbone")
    best = ranked[ranked.time <= ranked.backbone.map(main.time)].groupby("backbone").accuracy.max()
    time = extent(100 * main.time, 0, "%")
    numbers = {
        "Accuracy without pruning": extent(table.accuracy[table.rule == "all"], 0, "%"),
        f"Accuracy of the best pruning that takes at most {time} of the unpruned time": extent(best, 0, "%"),
        "Accuracy of a smaller picture, in the same time": extent(main.accuracy - main.lead, 0, "%"),
    }
    if passes.has_intervals:
        numbers["Tests in which pruning is clearly less accurate"] = tally(ranked.behind)
        numbers["Tests in which even the unpruned accuracy would be too low to win"] = tally(_is_cramped(ranked))
    question = "Is pruning clearly more accurate than a smaller picture that takes the same time?"
    return Answer(question, refusal or _on_leads(ranked), numbers)


def _on_leads(ranked: pd.DataFrame) -> Verdict:
    is_open = _is_cramped(ranked)[~ranked.behind]
    if not ranked.ahead.any() and is_open.mean() > 0.5:
        reason = "Pruning never clearly wins. But most of the tests that it does not lose are too weak to show a win."
        return no_verdict(reason, ranked.backbone)
    return counted(ranked.ahead, ranked.backbone)


def _is_cramped(ranked: pd.DataFrame) -> pd.Series:
    return ranked.possible_lead < ranked.needed_lead


def _tested(passes: Passes) -> tuple[Passes, Verdict | None]:
    """The backbones that can get a verdict. If there are none, it gives them all, and says why."""
    if passes.has_intervals and (testable := passes.testable()):
        return testable, None
    return passes, no_verdict(AT_CHANCE if passes.has_intervals else TOO_FEW, passes.examples)
