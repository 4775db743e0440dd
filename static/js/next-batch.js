// The operator has confirmed every run in the form, so the next batch follows by itself.

document.getElementById("next-batch").requestSubmit();
