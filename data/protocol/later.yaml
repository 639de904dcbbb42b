# Added after the results were seen. Nothing here changes a verdict of claims.yaml, whose conventions it follows.

# Two claims of the paper that had no rule. The thresholds are this project's. `@chance` is one in as many as a
# scene has objects, in percent.
claims:
  - claim: Derangement destroys localisation (later)
    section: "4.2"
    table: derangement
    where: queries == 'deranged'
    rule: top1 < 2 * @chance
  - claim: The preferred cue switches when the oracle's does (later)
    section: C
    table: table4
    rule: switch >= 75 and direction >= 75

# Most rules ask that an interval clear a threshold. These others compare bare estimates, or pass when nothing is found.
# The evidence decides such a claim if `surely` is true in all of a backbone's rows, or `surely_not` in any.
doubts:
  - claim: Texture is decoded less well than colour and shape
    table: selectivity
    where: intended
    surely: (view == 'texture') == (accuracy == accuracy.min())
    surely_not: view != 'texture' and accuracy == accuracy.min() and accuracy < 100  # a tie at 100% ranks nothing
  - claim: Agreement with the oracle is high
    table: table1
    surely: low >= 50  # balanced accuracy is 50 + Γ/2
    surely_not: high < 50
  - claim: The two evidence modes agree strongly
    table: mode_agreement
    surely: kappa_low > 0.6 and correlation_low > 0.8 and next_action_low > 80
    surely_not: kappa_high <= 0.6 or correlation_high <= 0.8 or next_action_high <= 80
  - claim: Derangement returns the contrast to chance
    table: derangement
    where: queries == 'deranged'
    surely: low >= -10 and high <= 10
    surely_not: low > 10 or high < -10
  - claim: The best fixed order is colour, texture, shape
    table: order_gaps
    surely: low > 0
    surely_not: high < 0
  - claim: That advantage is no larger in oracle-positive regimes
    table: adaptive_advantage
    surely: interaction_high <= 0
    surely_not: interaction_low > 0
  - claim: Derangement destroys localisation (later)
    table: derangement
    where: queries == 'deranged'
    surely: top1_high < 2 * @chance
    surely_not: top1_low >= 2 * @chance
  - claim: The preferred cue switches when the oracle's does (later)
    table: table4
    surely: switch_low >= 75 and direction_low >= 75
    surely_not: switch_high < 75 or direction_high < 75
