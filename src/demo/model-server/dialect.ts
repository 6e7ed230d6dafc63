// FORWARD
export * from '../model-dialect.ts';
