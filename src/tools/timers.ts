/** The longest delay that a timer can hold, about 25 days. With a longer one it fires at once. */
export const NO_TIMEOUT_MS = 2 ** 31 - 1;
