"""The state of one browser tab: its scenario, its recorded run and its playback position."""

import math
from time import monotonic
from typing import Any

from convoy.app.form_fields import KeyPath
from convoy.app.recorder import RunRecorder
from convoy.app.scenario_editor import EditableScenario, ScenarioCatalog
from convoy.settings.errors import InputError

#: Steps per second, by label. `auto` selects one of the three rates below.
PLAYBACK_SPEEDS = {"auto": None, **{f"{rate} steps/s": rate for rate in (2, 5, 20, 100, 500)}}
INITIAL_STEP_RATE, NEGOTIATION_STEP_RATE, TRAVEL_STEP_RATE = 4, 12, 150
#: The steps that `auto` plays at `INITIAL_STEP_RATE`. Many negotiations end within them.
INITIAL_STEP_COUNT = 12
MIN_FRAME_SECONDS = 0.04
#: The time limit for stepping the model in one frame, during playback and during a seek.
PLAY_BUDGET_SECONDS, SEEK_BUDGET_SECONDS = 0.05, 0.3


class PlaybackSession:
    """`recorder` records the run of `editable_scenario`, or is None if its settings are invalid."""

    def __init__(self, catalog: ScenarioCatalog) -> None:
        self.catalog = catalog
        self.speed = "auto"
        self.editable_scenario: EditableScenario | None = None
        self.select_scenario(next(iter(catalog)))

    def select_scenario(self, name: str) -> None:
        self.scenario_name = name
        self.followed_index = 0
        self.view_name = "convoy"
        try:
            self.editable_scenario = self.catalog[name]()
        except InputError as error:
            self.editable_scenario = None
            self._set_recorder(None, str(error))
        else:
            self.restart_run()

    def select_sweep_point(self, point_index: int) -> None:
        assert self.editable_scenario is not None
        self.editable_scenario = self.editable_scenario.select_sweep_point(point_index)
        self.restart_run()

    def edit_setting(self, key_path: KeyPath, value: Any) -> None:
        assert self.editable_scenario is not None
        self.editable_scenario = self.editable_scenario.replace_value(key_path, value)
        self.restart_run()

    def restart_run(self) -> None:
        if self.editable_scenario is None:
            return self.select_scenario(self.scenario_name)
        if isinstance(run := self.editable_scenario.run_or_error, str):
            return self._set_recorder(None, run)
        traveller_settings = run.point.spatial_game.travellers if run.point.spatial_game else ()
        if self.followed_index >= sum(settings.count for settings in traveller_settings):
            self.followed_index = 0
        return self._set_recorder(RunRecorder(run, self.followed_index))

    def _set_recorder(self, recorder: RunRecorder | None, error_message: str | None = None) -> None:
        self.recorder = recorder
        self.error_message = error_message
        #: The displayed step.
        self.step = 0
        #: The target of the latest seek, which may take several frames to reach.
        self.target_step: float = 0
        self.is_playing = False

    def follow_traveller(self, index: int) -> None:
        """Record the run again up to the current step, with the traveller at `index` followed."""
        if self.recorder is not None and index != self.followed_index:
            step, was_playing = max(self.step, self.target_step), self.is_playing
            self.followed_index = index
            self._set_recorder(RunRecorder(self.recorder.run, index))
            self.seek_to_step(step)
            self.is_playing = was_playing and not self.is_at_end

    @property
    def is_at_end(self) -> bool:
        recorder = self.recorder
        return recorder is None or (self.step == recorder.step_count and not recorder.is_running)

    @property
    def is_seeking(self) -> bool:
        return self.target_step > self.step

    @property
    def is_advancing(self) -> bool:
        """Whether the client must request another frame."""
        return self.is_playing or self.is_seeking

    @property
    def steps_per_second(self) -> int:
        if rate := PLAYBACK_SPEEDS[self.speed]:
            return rate
        if self.step < INITIAL_STEP_COUNT:
            return INITIAL_STEP_RATE
        event_indexes = self.recorder.event_indexes.values() if self.recorder else ()
        window_start = self.step - NEGOTIATION_STEP_RATE  # one second of playback earlier
        has_recent_events = any(
            event_index.count_events(self.step) > event_index.count_events(window_start)
            for event_index in event_indexes
        )
        return NEGOTIATION_STEP_RATE if has_recent_events else TRAVEL_STEP_RATE

    @property
    def frame_seconds(self) -> float:
        """The minimum interval between two frame requests."""
        return 0.0 if self.is_seeking else max(MIN_FRAME_SECONDS, 1 / self.steps_per_second)

    def start_playback(self) -> None:
        """Play from the current step or, at the end of the run, from step 0."""
        if self.is_at_end:
            self.seek_to_step(0)
        self.is_playing = not self.is_at_end
        self._last_frame_time = monotonic()

    def pause_playback(self) -> None:
        self.seek_to_step(self.step)

    def seek_to_step(self, step: float) -> None:
        self.is_playing = False
        self.target_step = max(step, 0)
        self._advance_to_step(self.target_step, SEEK_BUDGET_SECONDS)

    def seek_to_end(self) -> None:
        self.seek_to_step(math.inf)

    def advance_frame(self) -> None:
        """Advance by one frame. The client requests each frame, which provides backpressure."""
        if self.is_seeking:
            self._advance_to_step(self.target_step, SEEK_BUDGET_SECONDS)
        elif self.is_playing:
            previous_time, self._last_frame_time = self._last_frame_time, monotonic()
            elapsed_seconds = min(self._last_frame_time - previous_time, 0.2)
            step_count = max(1, round(self.steps_per_second * elapsed_seconds))
            self._advance_to_step(self.step + step_count, PLAY_BUDGET_SECONDS)

    def _advance_to_step(self, step: float, budget_seconds: float) -> None:
        if (recorder := self.recorder) is not None:
            deadline = monotonic() + budget_seconds
            while recorder.step_count < step and recorder.is_running and monotonic() < deadline:
                recorder.record_step()
            self.step = int(min(step, recorder.step_count))
        if self.is_at_end:
            self.is_playing, self.target_step = False, 0
