import gc

from celery import shared_task
from celery.signals import worker_before_create_process

from backend.campaigns.models import Campaign
from backend.core.queues import INFERENCE_TASK, PHONE_COPY_TASK, PRUNING_TASK, TRAINING_SCHEDULE_TASK
from backend.kinds import get_modelled_kinds
from backend.kinds.registry import get_learner
from backend.learning import inference, phone_copies, pruning, scheduling, serving
from backend.learning.models import CurrentModel


@worker_before_create_process.connect
def _share_modules_between_processes(**_: object) -> None:
    """Import the encoders and models before the inference worker forks, so that its processes share the libraries."""
    for kind in get_modelled_kinds():
        learner = get_learner(kind)
        learner.get_encoder_classes()
        learner.get_model_class()
    gc.freeze()  # a collection writes to each tracked object, which would copy its page


@shared_task(name=INFERENCE_TASK)
def run_inference() -> None:
    inference.predict_pending()


@shared_task(name=TRAINING_SCHEDULE_TASK)
def run_periodic_tasks() -> None:
    """Request missing predictions and due trainings, and retry observations whose files have reappeared."""
    for current in CurrentModel.objects.all():
        # A worker may have stored an observation without a prediction during the first model's promotion.
        serving.request_missing_predictions(current.campaign_id, current.kind)
    for campaign in Campaign.objects.all():
        for kind in get_modelled_kinds():
            if scheduling.is_fine_tuning_due(campaign, kind):
                scheduling.request_training(campaign, kind, recipe=get_learner(kind).nightly_recipe)
            elif scheduling.is_training_due(campaign, kind):
                scheduling.request_training(campaign, kind, only_if_changed=True)
    inference.retry_restored_files()


@shared_task(name=PHONE_COPY_TASK)
def write_phone_copies() -> None:
    phone_copies.write_missing_copies()


@shared_task(name=PRUNING_TASK)
def run_pruning() -> None:
    pruning.prune_versions()
