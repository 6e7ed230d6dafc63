/** A model's step that is held back until `open()`. `reached` resolves once a request is waiting for it. */
export function gate(step) {
  let open;
  let reach;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  const reached = new Promise((resolve) => {
    reach = resolve;
  });
  const held = async () => {
    reach();
    await opened;
    return step;
  };
  return Object.assign(held, { open, reached });
}
