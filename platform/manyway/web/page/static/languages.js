// Languages' names and directions, which the browser knows.

const names = new Intl.DisplayNames(["en"], { type: "language", languageDisplay: "standard" });

export const nameOf = (tag) => names.of(tag);

/** For text in `tag`. Arabic that starts with a Latin name is still right to left; elsewhere each line decides. */
export function writing(tag) {
  const isRightToLeft = tag && new Intl.Locale(tag).getTextInfo?.().direction === "rtl";
  return { lang: tag ?? "", dir: isRightToLeft ? "rtl" : "auto" };
}

/** Offer `tags` by name after the `first` options, and keep the choice where it is still on offer. */
export function offer(select, tags, first = []) {
  const chosen = select.value;
  const options = tags.map((tag) => new Option(nameOf(tag), tag)).sort((a, b) => a.text.localeCompare(b.text));
  select.replaceChildren(...first, ...options);
  if (tags.includes(chosen)) select.value = chosen;
}
