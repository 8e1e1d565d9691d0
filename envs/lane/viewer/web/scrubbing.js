// Turns a tap or a sideways drag into a step. A swipe up or down leaves the player as it was.

const SLIP = 16; // how far, in pixels, a finger may move before it counts as a drag
const SWIPE = 48; // a drag that has gone this far up or down, and less far sideways, is a swipe

/** A function that makes an element, whose width spans the match, scrub the player. */
function scrubbing({ player, show, pause, play, seek }) {
  return (surface) => {
    let gesture = null;

    function frameAt(event) {
      const { left, width } = surface.getBoundingClientRect();
      return Math.round((STEPS * (event.clientX - left)) / width);
    }

    function drag(event) {
      gesture.dragged = true;
      pause();
      show(frameAt(event));
    }

    function undo() {
      if (gesture.dragged) show(gesture.time);
      if (gesture.dragged && gesture.playing) play();
      gesture = null;
    }

    surface.onpointerdown = (event) => {
      if (!event.isPrimary || event.button) return;
      surface.setPointerCapture(event.pointerId);
      gesture = { start: event, time: player.time, playing: player.playing, dragged: false };
      if (event.pointerType === "mouse") drag(event);
    };

    const during = (handle) => (event) => event.pointerId === gesture?.start.pointerId && handle(event);
    surface.onpointermove = during((event) => {
      const across = Math.abs(event.clientX - gesture.start.clientX);
      const upright = Math.abs(event.clientY - gesture.start.clientY);
      const limit = gesture.dragged ? SWIPE : SLIP;
      if (event.pointerType !== "mouse" && upright > Math.max(limit, across)) undo();
      else if (gesture.dragged || across > SLIP) drag(event);
    });
    surface.onpointercancel = during(undo); // the browser took the touch for a scroll
    surface.onpointerup = during((event) => {
      gesture = null;
      seek(frameAt(event));
    });
  };
}
