"""Negotiation in physical time, as a Mesa model.

Imports are lazy, so that `--help` and scenario validation import neither Mesa nor numba.
"""

from convoy.settings.version import VERSION
lazy from convoy.bilateral.components import WALK_AWAY as WALK_AWAY
lazy from convoy.bilateral.components import Estimator as Estimator
lazy from convoy.bilateral.components import NegotiatorAccept as NegotiatorAccept
lazy from convoy.bilateral.components import NegotiatorOffers as NegotiatorOffers
lazy from convoy.bilateral.components import OpponentModel as OpponentModel
lazy from convoy.experiment.api import load_results as load_results
lazy from convoy.experiment.api import run as run
lazy from convoy.experiment.contract_tests import check_strategy as check_strategy
lazy from convoy.experiment.optimum import compute_optimum as compute_optimum
lazy from convoy.experiment.replay import replay as replay
lazy from convoy.experiment.statistics.grouped import differences as differences
lazy from convoy.experiment.statistics.grouped import find_best_responses as find_best_responses
lazy from convoy.experiment.statistics.grouped import means as means
lazy from convoy.experiment.statistics.grouped import ranking as ranking
lazy from convoy.experiment.statistics.grouped import rates as rates
lazy from convoy.experiment.storage.reader import Results as Results
lazy from convoy.formats.maps.loader import load_map as load_map
lazy from convoy.formats.profiles import load_profile as load_profile
lazy from convoy.model import ConvoyModel as ConvoyModel
lazy from convoy.protocol import events as events
lazy from convoy.report.html import write_report as write_report
lazy from convoy.scenario.loader import load_scenario as load_scenario
lazy from convoy.scenario.plugins import load_plugin as load_plugin
lazy from convoy.settings.components import parameter as parameter
lazy from convoy.settings.errors import InputError as InputError
lazy from convoy.spatial.components import PartnerChoice as PartnerChoice
lazy from convoy.spatial.components import TravellerAccept as TravellerAccept
lazy from convoy.spatial.components import TravellerMove as TravellerMove
lazy from convoy.spatial.components import TravellerOffers as TravellerOffers
lazy from convoy.spatial.components import TravellerOpponentModel as TravellerOpponentModel
lazy from convoy.spatial.offer import Offer as Offer
lazy from convoy.stopping.recurrence import thresholds as thresholds

__version__ = VERSION
