"""A campaign, with its terms and questions in the client's language."""

from django.utils.translation import gettext
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from backend.campaigns.models import Campaign, Term
from backend.campaigns.questions.languages import Language
from backend.campaigns.questions.texts import list_language_names
from backend.kinds import KINDS
from backend.places.findings import format_finding
from mobile_api.serializers.base import CachedModelSerializer
from mobile_api.serializers.fields import TranslatedField
from mobile_api.serializers.questions import QuestionSerializer, present_questions


class TermSerializer(CachedModelSerializer):
    name = TranslatedField()
    symptoms = TranslatedField(allow_blank=True)
    finding = serializers.SerializerMethodField(help_text='For a farmer: "Lacks zinc" for a nutrient, or else `name`.')

    class Meta:
        model = Term
        fields = ["kind", "code", "name", "finding", "unit", "symptoms"]

    def get_finding(self, term: Term) -> str:
        return format_finding(term)


class LanguageSerializer(serializers.Serializer):
    code = serializers.CharField(help_text="For `Accept-Language`.")
    name = serializers.CharField()


class CampaignSerializer(CachedModelSerializer):
    classes = TermSerializer(source="get_active_terms", many=True)
    questions = serializers.SerializerMethodField(help_text="Those that the field app shows.")
    languages = serializers.SerializerMethodField(help_text="Those in which the curator has written questions.")
    instruments = serializers.SlugRelatedField("code", many=True, read_only=True)  # type: ignore[var-annotated]
    verdicts = serializers.SerializerMethodField(
        "get_rejection_labels", help_text="The names of the labels that an expert may give instead of a class, by code."
    )

    class Meta:
        model = Campaign
        fields = [
            "slug",
            "name",
            "is_synthetic",
            "time_zone",
            "classes",
            "questions",
            "languages",
            "instruments",
            "verdicts",
        ]

    @extend_schema_field(QuestionSerializer(many=True))
    def get_questions(self, campaign: Campaign) -> object:
        accepted_languages = self.context["request"].headers.get("Accept-Language", "")
        return QuestionSerializer(present_questions(campaign, accepted_languages), many=True).data

    @extend_schema_field(LanguageSerializer(many=True))
    def get_languages(self, campaign: Campaign) -> object:
        names = list_language_names(list(campaign.questions.prefetch_related("translations")))
        languages = map(Language.parse, dict.fromkeys(names))
        languages_by_code = {row.code: row for row in languages if row.code and row.code.isascii()}
        return LanguageSerializer(sorted(languages_by_code.values()), many=True).data

    def get_rejection_labels(self, campaign: Campaign) -> dict[str, str]:
        return {code: gettext(name) for kind in KINDS.values() for code, name in kind.labels.rejection_labels.items()}


class ErasureQuerySerializer(serializers.Serializer):
    confirm = serializers.CharField(help_text="`erase-` followed by the campaign's slug.")
