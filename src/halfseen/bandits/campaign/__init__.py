"""A live K-armed, linear or fair experiment in one SQLite file."""

from halfseen.bandits.campaign.evaluation import Evaluation, evaluate_log
from halfseen.bandits.campaign.live import Campaign, Decision
from halfseen.bandits.campaign.status import Status

__all__ = ["Campaign", "Decision", "Evaluation", "Status", "evaluate_log"]
