<!-- The transcript. A click on a line seeks to the step of its event. -->
<template>
  <div class="scroll" @click="handleClick"><div v-html="html"></div></div>
</template>

<script>
module.exports = {
  methods: {
    handleClick(event) {
      const line = event.target.closest("li");
      if (line && getSelection().isCollapsed) {
        this.send_command(["seek", Number(line.dataset.seekStep)]);
      }
    },
  },
};
</script>
