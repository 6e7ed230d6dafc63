// FORWARD
export * from '../core/settings/values.ts';
