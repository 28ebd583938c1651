// Plotly is several megabytes, so only pages with a chart load it.

/** @type {Promise<any> | undefined} */
let loading;

export function loadPlotly() {
  loading ??= new Promise((resolve, reject) => {
    const script = document.createElement("script");
    script.src = "/static/plotly/plotly.min.js";
    script.onload = () => resolve(Reflect.get(window, "Plotly"));
    script.onerror = () => {
      loading = undefined;
      reject(new Error("Plotly could not be loaded."));
    };
    document.head.append(script);
  });
  return loading;
}
