<!-- The playback buttons and the slider. At most one frame request is pending at a time. -->
<template>
  <div class="playback-controls" :data-step="state.step" :data-busy="String(state.isAdvancing)"
       :data-update="state.updateCount">
    <v-btn v-for="button in buttons" :key="button.command" :aria-label="button.label"
           :title="button.label" :disabled="!state.hasRun || button.disabled"
           :class="button.command" icon @click="send_command([button.command])">
      <v-icon>{{ button.icon }}</v-icon>
    </v-btn>
    <input type="range" aria-label="Current step" min="0" :max="state.stepCount"
           :value="sliderStep === null ? state.step : sliderStep" :disabled="!state.stepCount"
           @input="handleSliderInput(Number($event.target.value))">
    <output>{{ state.timeLabel }}</output>
    <select aria-label="Speed" title="Speed" :value="state.speed"
            @change="send_command(['set_speed', $event.target.value])">
      <option v-for="speed in state.speeds" :key="speed" :value="speed">
        {{ speed === "auto" ? "auto speed" : speed }}
      </option>
    </select>
  </div>
</template>

<script>
module.exports = {
  data() {
    // The slider's latest value and the step of the pending seek. Both are null if none is pending.
    return { sliderStep: null, requestedStep: null };
  },
  computed: {
    buttons() {
      const { isAdvancing, isAtEnd, step } = this.state;
      return [
        { command: "reset", label: "Reset", icon: "mdi-restart" },
        { command: "step_back", label: "Step back", icon: "mdi-chevron-left", disabled: step === 0 },
        isAdvancing ? { command: "pause", label: "Pause", icon: "mdi-pause" }
                    : { command: "play", label: "Play", icon: "mdi-play" },
        { command: "step_forward", label: "Step", icon: "mdi-chevron-right", disabled: isAtEnd },
        { command: "seek_to_end", label: "Jump to the end", icon: "mdi-skip-next", disabled: isAtEnd },
      ];
    },
  },
  watch: {
    state(state) {
      if (this.sliderStep === this.requestedStep) this.sliderStep = this.requestedStep = null;
      else this.requestSeek();
      clearTimeout(this.frameTimer);
      if (!state.isAdvancing) return;
      const delayMs = (this.lastRequestMs || 0) + 1000 * state.frameSeconds - performance.now();
      this.frameTimer = setTimeout(() => requestAnimationFrame(this.requestFrame), delayMs);
    },
  },
  beforeDestroy() {
    clearTimeout(this.frameTimer);
  },
  methods: {
    requestFrame() {
      this.lastRequestMs = performance.now();
      this.send_command(["advance_frame"]);
    },
    handleSliderInput(step) {
      this.sliderStep = step;
      if (this.requestedStep === null) this.requestSeek();
    },
    requestSeek() {
      this.requestedStep = this.sliderStep;
      this.send_command(["seek", this.sliderStep]);
    },
  },
};
</script>
