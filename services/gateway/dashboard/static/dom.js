// Mounts a view that is still written as `{ sources, render }`.

import { address } from "./address.js";
import { live, service } from "./live.js";
import { announce, attempt } from "./notices.js";
import { h, ref } from "./view.js";

export { h } from "./view.js";
export * from "./widgets.js";

export const asComponent = (make) => ({
  setup() {
    const drawn = ref(0);
    const render = () => void drawn.value++;
    const page = {
      get pulse() {
        return service.pulse;
      },
      render,
      reload: () => source.reload(),
      announce,
      attempt,
    };
    const view = make(address.query, page);
    const fetchAll = async () => {
      await null;
      for (const each of view.sources) render(await each());
      return true;
    };
    const source = live(fetchAll, view);
    return () => (
      drawn.value,
      !source.problem?.isRefusal && (view.render() ?? h("p.quiet", "Loading…"))
    );
  },
});
