// Runs before the first paint, so that a dark wheelhouse gets no white flash.
{
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const systemTheme = () => (system.matches ? "dark" : "light");
  const apply = () => {
    root.dataset.theme = localStorage.getItem("theme") ?? systemTheme();
    dispatchEvent(new Event("themechange"));
  };
  apply();
  system.addEventListener("change", apply);
  addEventListener("click", ({ target }) => {
    if (target.id !== "theme") return;
    const other = root.dataset.theme === "dark" ? "light" : "dark";
    if (other === systemTheme()) localStorage.removeItem("theme");
    else localStorage.setItem("theme", other);
    apply();
  });
}
