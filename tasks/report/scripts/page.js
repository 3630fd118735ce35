// Fills the page: the tables first, then the figures nearest to the reader, so that it answers meanwhile.
const waiting = [...document.querySelectorAll("main figure")];
const pause = () => new Promise((resume) => setTimeout(resume, 10));

async function fill() {
  const opening = [];
  for (const [holder, load] of TABLES) {
    const build = async () => load().then((table) => showTable(holder, table, table.rows()));
    if (holder.open) opening.push(build());
    else holder.addEventListener("toggle", build, { once: true });
  }
  await Promise.all(opening);
  await pause();
  await searchIndex();
  document.body.dataset.ready = "";
  const distance = (figure) => Math.abs(figure.getBoundingClientRect().top);
  while (waiting.length) {
    await drawStored(waiting.sort((a, b) => distance(a) - distance(b)).shift());
    await pause();
  }
  document.body.dataset.drawn = "";
}

// Drawing waits for no timer, so it ends before the browser lays out the paper.
addEventListener("beforeprint", () => waiting.splice(0).forEach(drawStored));
const contents = document.querySelector("nav details");
const narrow = matchMedia("(max-width: 900px)");
const fold = () => (contents.open = !narrow.matches);
narrow.addEventListener("change", fold);
contents.querySelector("div").addEventListener("click", fold);
fold();
startSearch();
fill();
