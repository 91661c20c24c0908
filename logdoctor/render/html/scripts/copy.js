// Copies the report as Markdown. Where the browser refuses, the text is shown selected, to be copied by hand.

const CONFIRMATION_MILLISECONDS = 3000;

document.querySelector("#copy").addEventListener("click", async ({ currentTarget: button }) => {
  const markdown = document.querySelector("#markdown textarea");
  try {
    await navigator.clipboard.writeText(markdown.value);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy as Markdown"), CONFIRMATION_MILLISECONDS);
  } catch {
    markdown.closest("details").open = true;
    markdown.focus();
    markdown.select();
  }
});
