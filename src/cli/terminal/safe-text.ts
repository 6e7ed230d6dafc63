// FORWARD
export * from '../../core/safe-text.ts';
