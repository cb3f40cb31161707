"""The forms that uploads, the lists and the workspace send."""

from django import forms

from crossfix import fema
from crossfix.geo import parse_position
from crossfix.web.forms import (
    LinesField,
    ParsedField,
    YesNoField,
    any_of,
    area_of,
    link_field,
    one_of,
    parse_past_time,
    parse_view,
)
from crossfix.web.models import LIFELINES, Lane, Origin, State
from crossfix.web.workflow.decisions import ASIDE_REASONS, REJECT_REASONS

MAX_BLURS = 50
HIDDEN_COPIES = "hidden_copies"  # a list under Review, beside those of the states

_SMALLEST_BLUR = 1e-4  # as a fraction of the picture's side


class _DetailsForm(forms.Form):
    caption = LinesField(required=False, max_length=2000)
    source = link_field()
    taken = ParsedField(parse_past_time, required=False)


class UploadForm(_DetailsForm):
    file = forms.FileField(max_length=255)
    graphic = YesNoField()


class PositionForm(forms.Form):
    position = ParsedField(
        parse_position, error_messages={"required": "Accept a candidate, or place the pin."}
    )


class _LabelsForm(forms.Form):
    origin = one_of(Origin.values)
    lifeline = one_of(LIFELINES)
    damage = one_of(fema.DAMAGE)
    hazard = one_of(fema.HAZARDS)
    tags = any_of(fema.TAGS)


class RecordForm(_DetailsForm, _LabelsForm, PositionForm):
    precision = one_of(
        fema.PRECISIONS, required=True, error_messages={"required": "Say how precise the pin is."}
    )


class DraftForm(_LabelsForm):
    """A draft keeps its text as it was typed, even if that is not valid yet."""

    position = forms.CharField(required=False, max_length=4000)
    precision = one_of(fema.PRECISIONS)
    caption = LinesField(required=False, max_length=2000)
    source = forms.CharField(required=False, max_length=2000)
    taken = forms.CharField(required=False, max_length=40)

    def clean_tags(self) -> list[str]:
        return sorted(set(self.cleaned_data["tags"]))


class PageStateForm(forms.Form):
    """Every request of the workspace says what its page was showing."""

    lane = one_of(Lane.values)
    search_id = forms.IntegerField(required=False, min_value=0, max_value=2**62)
    graphic = YesNoField()
    seen_graphic = forms.NullBooleanField(required=False)
    seen_redaction = forms.CharField(required=False, max_length=64)
    position_confirmed = YesNoField()


class RemarkForm(forms.Form):
    remark = forms.CharField(max_length=1000, error_messages={"required": "Say why."})


class SetAsideForm(forms.Form):
    reason = one_of(ASIDE_REASONS, required=True)
    remark = forms.CharField(max_length=1000, required=False)


class RejectForm(SetAsideForm):
    reason = one_of(REJECT_REASONS, required=True)


class DrawnAreaForm(forms.Form):
    area = ParsedField(lambda text: area_of(parse_view(text)))


class RedactionForm(forms.Form):
    blurs = forms.JSONField(required=False)
    withheld = YesNoField()

    def clean_blurs(self) -> list[list[float]]:
        try:
            regions = [list(map(float, region)) for region in self.cleaned_data["blurs"] or []]
            if len(regions) <= MAX_BLURS and all(_is_inside(*region) for region in regions):
                return regions
        except TypeError, ValueError, OverflowError:
            pass
        raise forms.ValidationError(f"Draw up to {MAX_BLURS} regions, inside the picture.")


def _is_inside(left: float, top: float, right: float, bottom: float) -> bool:
    is_large_enough = min(right - left, bottom - top) > _SMALLEST_BLUR
    return is_large_enough and all(0 <= edge <= 1 for edge in (left, top, right, bottom))


class ListForm(forms.Form):
    lane = one_of(Lane.values)
    state = one_of(State.values)
    rank = forms.IntegerField(required=False, min_value=0, max_value=1000)
    after = forms.IntegerField(required=False, min_value=0, max_value=2**62)


class ReviewListForm(ListForm):
    state = one_of([*State.values, HIDDEN_COPIES])
