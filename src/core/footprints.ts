// FORWARD
export * from './tool-activity.ts';
