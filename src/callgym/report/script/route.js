// The view is in the address, as in `#rollout=ID&turn=3`, so that reload, Back and a pasted link all work.

const LIST_PARAMETERS = ["show", "task", "file", "policy", "from", "to", "q", "sort"];

export function currentRoute() {
  // A plus sign in a typed id is no space.
  return new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
}

/** The address of a view. A value may be a list, and an empty one removes the parameter from `base`. */
export function address(changes, base = []) {
  const route = new URLSearchParams();
  for (const [name, value] of Object.entries(changes)) {
    for (const each of [value ?? []].flat()) if (each !== "") route.append(name, each);
  }
  for (const [name, value] of base) if (!Object.hasOwn(changes, name)) route.append(name, value);
  return `#${String(route).replaceAll("+", "%20").replaceAll("%3A", ":")}`;
}

/** The address of a view that keeps the current list's filters and order. */
export function withinList(changes) {
  const kept = [...currentRoute()].filter(([name]) => LIST_PARAMETERS.includes(name));
  return address(changes, kept);
}

/** The address of this view with some parameters changed. */
export function changed(changes) {
  return address(changes, currentRoute());
}
