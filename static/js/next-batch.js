// The person has confirmed all that is in the form, so the next batch follows by itself.

document.getElementById("next-batch").requestSubmit();
