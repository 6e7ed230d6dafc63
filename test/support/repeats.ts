/** CI leaves out the tests with this tag, to stay within its time. docs/architecture.md says which they are. */
export const REPEAT = {
  name: 'repeat',
  description: 'Runs the same code of errand as another test, on a slower program',
};

/** The options of a test that is a repeat if `condition` holds. */
export const repeatIf = (condition) => ({ tags: condition ? [REPEAT.name] : [] });
