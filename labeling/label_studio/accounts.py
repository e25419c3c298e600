"""Which Label Studio account votes for which member.

Label Studio verifies no e-mail address, so an address alone proves nothing. An invitation contains a sign-up address
with a random suffix that only its recipient knows. Any other account counts only after a curator confirms it.
"""

from collections.abc import Mapping
from urllib.parse import urlencode

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet

from backend.campaigns.models import Campaign, Member
from backend.campaigns.permissions import get_reviewers
from backend.core.codes import generate_code
from labeling.models import ReviewAccount

SUFFIX_LENGTH = 8
MAX_LOCAL_PART_LENGTH = 64  # RFC 5321

State = ReviewAccount.State


def get_accounts(campaign: Campaign, server_id: str) -> QuerySet[ReviewAccount]:
    """Return the accounts of the campaign's current reviewers on one server."""
    accounts = ReviewAccount.objects.filter(member__in=get_reviewers(campaign), server_id=server_id)
    return accounts.select_related("member__user").order_by("pk")


def invite_reviewers(campaign: Campaign, server_id: str) -> None:
    """Create a sign-up address for each reviewer who has no account on the server."""
    # The migration that created these rows could not contact the server.
    ReviewAccount.objects.filter(member__campaign=campaign, server_id="").update(server_id=server_id)
    invitations = [
        ReviewAccount(member=member, server_id=server_id, address=_generate_sign_up_address(member))
        for member in get_reviewers(campaign).exclude(review_accounts__server_id=server_id)
    ]
    ReviewAccount.objects.bulk_create(invitations, ignore_conflicts=True)


def invite_again(account: ReviewAccount) -> None:
    """Unlink the account and replace its address, which the server's other users have seen."""
    _update_account(account, State.INVITED, _generate_sign_up_address(account.member))


@transaction.atomic
def confirm_account(account: ReviewAccount, address: str) -> None:
    """Record that the existing account at `address` belongs to the member. The next poll links it."""
    campaign_accounts = ReviewAccount.objects.filter(member__campaign=account.member.campaign_id)
    for other_account in campaign_accounts.filter(server_id=account.server_id, address=address).exclude(pk=account.pk):
        invite_again(other_account)
    _update_account(account, State.CONFIRMED, address)


def link_accounts(
    campaign: Campaign, server_id: str, addresses_by_id: Mapping[int, str], token_owner_id: int
) -> dict[int, User]:
    """Match the campaign's accounts to the server's, and return the reviewers by remote account id.

    The account of the access token needs no invitation: it existed before anyone else could sign up.
    """
    ids_by_address = {address: remote_id for remote_id, address in sorted(addresses_by_id.items(), reverse=True)}
    token_owner_address = addresses_by_id.get(token_owner_id, "")
    reviewers = {}
    operator = User.objects.filter(is_superuser=True, is_active=True, email__iexact=token_owner_address).first()
    if operator and token_owner_address:
        reviewers[token_owner_id] = operator

    for account in get_accounts(campaign, server_id):
        if account.state == State.LINKED:
            if addresses_by_id.get(account.remote_id or 0) != account.address:
                invite_again(account)
        elif account.address in ids_by_address:
            _update_account(account, State.LINKED, account.address, ids_by_address[account.address])
        elif account.state == State.CONFIRMED:  # it does not exist, so anyone could register the address later
            invite_again(account)
        elif account.member.review_email.lower() == token_owner_address:
            _update_account(account, State.LINKED, token_owner_address, token_owner_id)
        if account.remote_id is not None:
            reviewers[account.remote_id] = account.member.user
    return reviewers


def build_sign_up_url(account: ReviewAccount, invite_url: str) -> str:
    """Return the sign-up form's URL. A server with ops/label_studio/extension takes the address from it."""
    return f"{invite_url}&{urlencode({'invited': account.address})}"


def describe_account(account: ReviewAccount, invite_url: str) -> str:
    """Return the text to pass on to the member."""
    if account.state == State.INVITED:
        return f"To review, sign up as {account.address} at {build_sign_up_url(account, invite_url)}"
    return f"To review, log in as {account.address} at {invite_url.partition('/user/signup/')[0]}"


def _generate_sign_up_address(member: Member) -> str:
    local_part, _, domain = member.review_email.lower().rpartition("@")
    suffix = f"+{generate_code(SUFFIX_LENGTH).lower()}"
    return f"{local_part[: MAX_LOCAL_PART_LENGTH - len(suffix)]}{suffix}@{domain}"


def _update_account(account: ReviewAccount, state: str, address: str, remote_id: int | None = None) -> None:
    """Update `account`, unless another process has changed its address since it was read."""
    unchanged = ReviewAccount.objects.filter(pk=account.pk, address=account.address)
    if unchanged.update(state=state, address=address, remote_id=remote_id):
        account.state = state
        account.address = address
        account.remote_id = remote_id
