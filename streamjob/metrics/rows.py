"""Outcomes as a table, with a row for each event and model."""

import pyarrow as pa

from streamjob.engine.outcomes import Outcomes
from streamjob.engine.state import Array
from streamjob.settings import Settings


def outcome_rows(outcomes: Outcomes, model: int, settings: Settings) -> pa.RecordBatch:
    def session_flags(flags: Array) -> pa.BooleanArray:
        return pa.array(flags) if settings.runs_sessions else pa.nulls(len(flags), pa.bool_())

    marks = outcomes.marks
    return pa.record_batch(
        {
            "position": outcomes.position,
            "time": marks.time,
            "user": outcomes.user,
            "item": outcomes.item,
            "session_start": marks.session_start,
            "new_session": marks.new_session,
            "returning": marks.returning,
            "model": pa.repeat(settings.models[model], len(outcomes)),
            "ranked": marks.ranked,
            "rank": outcomes.ranks(model),
            **outcomes.slot_columns(model),
            "success": session_flags(marks.success[model]),
            "first_success": session_flags(marks.first_success[model]),
        }
    )
