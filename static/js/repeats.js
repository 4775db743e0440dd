// A second press while a form is on its way would send it again, and the answer to the first would never be seen.

const RETRY_AFTER = 5000; // a person who stops a slow submission can send it again

/** Stops the submission if `sender` has just sent one, and says whether it did. */
export function stopRepeat(event, sender) {
  if (sender.ariaBusy) {
    event.preventDefault();
    return true;
  }
  sender.ariaBusy = "true";
  setTimeout(() => (sender.ariaBusy = null), RETRY_AFTER);
  return false;
}
