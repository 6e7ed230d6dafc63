/** An action that policy forbids. It ends up in the outcome's `denied`, so it names the setting that would allow it. */
export class Refusal extends Error {
  override readonly name = 'Refusal';

  constructor(reason: string, setting: string) {
    super(`${reason}. It needs ${setting}.`);
  }
}
