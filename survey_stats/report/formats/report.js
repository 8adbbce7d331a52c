"use strict";
const FIRST_ROWS = 25;
const folded = (text) => text.normalize("NFKD").replace(/[\p{M}.'’]/gu, "").toLowerCase();

for (const list of document.querySelectorAll(".list")) {
  const [search, status, more] = list.querySelector(".controls").children;
  const body = list.querySelector("tbody");
  const rows = [...body.rows];
  const names = new Map(rows.map((row) => [row, folded(`${row.cells[0].textContent} ${row.cells[1].textContent}`)]));
  let most = FIRST_ROWS;

  const show = () => {
    const words = folded(search.value).split(/[\s,]+/);
    const found = rows.filter((row) => words.every((word) => names.get(row).includes(word)));
    body.replaceChildren(...found.slice(0, most));
    status.textContent = `Showing ${body.rows.length.toLocaleString("en")} of ${found.length.toLocaleString("en")}` +
      (found.length < rows.length ? " that match." : ".");
    more.hidden = found.length <= most;
  };

  const sort = (heading) => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const { compare } = new Intl.Collator("en", { numeric: true });
    rows.sort((first, second) => {
      const [a, b] = [first.cells[heading.cellIndex], second.cells[heading.cellIndex]];
      if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent; // Blanks go last.
      return sign * (a.dataset.order ? a.dataset.order - b.dataset.order : compare(a.textContent, b.textContent));
    });
    show();
  };

  search.addEventListener("input", show);
  more.addEventListener("click", () => { most = Infinity; show(); });
  for (const heading of list.querySelectorAll("th")) heading.addEventListener("click", () => sort(heading));
  list.querySelector(".controls").hidden = false;
  show();
}
