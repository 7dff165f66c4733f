<!-- An SVG canvas. It reports its pixel size, so that the server renders text unscaled. -->
<template>
  <div class="canvas" @click="handleClick">
    <svg v-html="background"></svg>
    <svg v-html="marks" class="marks"></svg>
    <p v-if="placeholder" class="hint">{{ placeholder }}</p>
  </div>
</template>

<script>
module.exports = {
  mounted() {
    this.resizeObserver = new ResizeObserver(() => {
      const { clientWidth, clientHeight } = this.$el;
      if (clientWidth && clientHeight) this.report_size([clientWidth, clientHeight]);
    });
    this.resizeObserver.observe(this.$el);
  },
  beforeDestroy() {
    this.resizeObserver.disconnect();
  },
  methods: {
    handleClick(event) {
      const bounds = this.$el.getBoundingClientRect();
      this.report_click([event.clientX - bounds.left, event.clientY - bounds.top]);
    },
  },
};
</script>
