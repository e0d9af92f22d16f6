// Small conveniences. Every page also works without them.

const account = document.querySelector(".account");

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.closest("input");
  const search = document.getElementById("search");

  if (event.key === "/" && search && !isTyping && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
    search.select();
  }
  if (event.key === "Escape" && account?.open) {
    account.open = false;
    account.querySelector("summary").focus();
  }
});

document.addEventListener("click", (event) => {
  if (account && !account.contains(event.target)) account.open = false;

  const copyButton = event.target.closest("[data-copy]");
  if (copyButton) copy(copyButton);
});

async function copy(button) {
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
  } catch {
    // A browser allows that only over HTTPS or on loopback. The visitor can still copy what is selected.
    getSelection().selectAllChildren(button.previousElementSibling);
    return;
  }

  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1200);
}

// A value is revealed where it stands, and not on a page of its own.
document.addEventListener("submit", async (event) => {
  const button = event.submitter;
  if (!button?.matches(".reveal")) return;
  event.preventDefault();

  let revealed;
  let problem = "kld cannot be reached";
  try {
    const response = await fetch(button.formAction, { method: "POST", body: new URLSearchParams(new FormData(event.target)) });
    if (response.redirected) return location.reload(); // the session has ended

    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    revealed = page.getElementById("revealed");
    problem = page.querySelector("[role=alert] p")?.textContent ?? problem;
  } catch {
    // The button says so below.
  }

  if (!revealed) {
    button.textContent = `Try again (${problem})`;
    return;
  }

  revealed.removeAttribute("id");
  revealed.tabIndex = -1;
  button.closest(".value").replaceWith(revealed);
  revealed.focus();
});

// A graph that is larger than its frame starts with its centre in view.
const centre = document.querySelector(".node.requested");
if (centre) {
  const graph = centre.closest(".graph");
  const inner = centre.getBoundingClientRect();
  const outer = graph.getBoundingClientRect();

  graph.scrollBy(inner.x + inner.width / 2 - outer.x - outer.width / 2, inner.y + inner.height / 2 - outer.y - outer.height / 2);
}
