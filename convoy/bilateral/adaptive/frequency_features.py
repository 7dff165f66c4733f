"""Features from a posterior over the issue values that the opponent offers.

An opponent with additive preferences that samples outcomes near a target utility selects each
issue's value almost independently, and more uniformly at a lower target. Each issue therefore has a
Dirichlet posterior, and the moments of the agent's utility of an offer are sums over the issues.
"""

import math

from convoy.bilateral.adaptive.domain_encoding import DomainEncoding
from convoy.bilateral.adaptive.offer_history import (
    GROUP_FIRST_SEEN,
    GROUP_LAST_SEEN,
    GROUP_OFFER_COUNT,
    GROUP_WEIGHTED_COUNT,
    OfferHistory,
)
from convoy.bilateral.adaptive.trend_features import FeatureTuple
from convoy.jit import Vector, jit_inline


@jit_inline
def compute_predictive_moments(
    group_counts: Vector,
    encoding: DomainEncoding,
    offer_weight: float,
    prior_count: float,
    exponent: float,
) -> FeatureTuple:
    """Return the next offer's utility moments and its log collision probability.

    The moments are the mean relative to the domain's, the standard deviation and the skew. One
    offer adds `offer_weight` to `group_counts`, and the prior counts as `prior_count` offers. An
    `exponent` of 0.5 instead of 1 flattens the probabilities, which models a conceding opponent.
    """
    mean = variance = skew = 0.0
    collision_probability = 1.0
    for issue_index in range(len(encoding.issue_sizes)):
        start, stop = encoding.group_offsets[issue_index], encoding.group_offsets[issue_index + 1]
        weight_sum = first_moment = second_moment = third_moment = squared_weight_sum = 0.0
        for group in range(start, stop):
            weight = group_counts[group] / offer_weight + prior_count / (stop - start)
            weight = math.sqrt(weight) if exponent < 1 else weight
            score = encoding.group_scores[group]
            weight_sum += weight
            first_moment += weight * score
            second_moment += weight * score**2
            third_moment += weight * score**3
            squared_weight_sum += weight**2
        first_moment, second_moment = first_moment / weight_sum, second_moment / weight_sum
        mean += first_moment
        variance += second_moment - first_moment**2
        skew += third_moment / weight_sum - 3 * first_moment * second_moment + 2 * first_moment**3
        collision_probability *= squared_weight_sum / weight_sum**2
    variance = max(variance, 0.0)
    return (
        mean,
        math.sqrt(variance),
        skew / (variance + 1e-3),
        math.log(max(collision_probability, 1e-6)),
    )


@jit_inline
def compute_unseen_value_features(
    history: OfferHistory, encoding: DomainEncoding, observation_index: int
) -> FeatureTuple:
    """Return the potential gains from unseen values, and from recombining the seen values."""
    group_statistics = history.group_statistics
    new_value_count = constant_issue_count = constant_issue_mean_gain = constant_issue_max_gain = (
        recombination_gain
    ) = unseen_fraction_sum = unseen_gain = excess_collisions = change_probability_sum = 0.0
    for issue_index in range(len(encoding.issue_sizes)):
        start, stop = encoding.group_offsets[issue_index], encoding.group_offsets[issue_index + 1]
        seen_count = unseen_score_sum = current_score = pair_count = 0.0
        max_score = max_seen_score = -math.inf
        for group in range(start, stop):
            score, offer_count = (
                encoding.group_scores[group],
                group_statistics[GROUP_OFFER_COUNT, group],
            )
            max_score = max(max_score, score)
            pair_count += offer_count * (offer_count - 1)
            if offer_count:
                seen_count += 1
                max_seen_score = max(max_seen_score, score)
                current_score = (
                    score
                    if group_statistics[GROUP_LAST_SEEN, group] == observation_index + 1
                    else current_score
                )
                new_value_count += (
                    group_statistics[GROUP_FIRST_SEEN, group] == observation_index + 1
                )
            else:
                unseen_score_sum += score
        group_count = stop - start
        unseen_count = group_count - seen_count
        recombination_gain += max_seen_score - current_score
        unseen_fraction_sum += unseen_count / group_count
        unseen_gain += (
            (unseen_score_sum / unseen_count - current_score) / seen_count if unseen_count else 0.0
        )
        excess_collisions += (
            pair_count * group_count - observation_index * (observation_index + 1)
        ) / max(group_count - 1, 1)
        change_probability_sum += 1 - 1 / group_count
        if seen_count == 1:
            constant_issue_count += 1
            constant_issue_mean_gain += unseen_score_sum / max(unseen_count, 1.0) - current_score
            constant_issue_max_gain += max_score - current_score
    issue_count = len(encoding.issue_sizes)
    return (
        new_value_count / issue_count,
        constant_issue_count / issue_count,
        constant_issue_mean_gain,
        constant_issue_max_gain,
        recombination_gain,
        unseen_fraction_sum / issue_count,
        unseen_gain,
        change_probability_sum / issue_count,
        # Offer pairs with an equal value, in excess of the uniform rate: near 0 for a random
        # bidder.
        excess_collisions / issue_count / max(observation_index * (observation_index + 1), 1),
        math.asinh(excess_collisions / math.sqrt(issue_count) / (observation_index + 1)),
    )


@jit_inline
def compute_value_frequency_features(
    history: OfferHistory, encoding: DomainEncoding, observation_index: int, received_count: int
) -> FeatureTuple:
    latest_weight = float(received_count) ** 3
    return (
        compute_predictive_moments(
            history.group_statistics[GROUP_OFFER_COUNT], encoding, 1.0, 0.5, 1.0
        )
        + compute_predictive_moments(
            history.group_statistics[GROUP_WEIGHTED_COUNT], encoding, latest_weight, 0.3, 1.0
        )
        + compute_predictive_moments(
            history.group_statistics[GROUP_WEIGHTED_COUNT], encoding, latest_weight, 0.3, 0.5
        )
        + compute_unseen_value_features(history, encoding, observation_index)
    )
