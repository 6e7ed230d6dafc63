/** A picture that goes with a task. errand copies it when the task is submitted, because the original may not last. */
export type Image = {
  /** New each time that a picture is given, so that a conversation can tell which pictures it has had. */
  id: string;
  /** The original's name, without its folder. */
  name: string;
  mediaType: string;
  /** The SHA-256 of the content, which is the name of errand's copy. */
  digest: string;
};

/** The copies are in errand's home, where no task can read or change them. */
export function imagesFolder(home: string): string {
  return `${home}/images`;
}

/** Names the pictures for the model, so that a goal can refer to one by its name. */
export function imagesNote(images: Image[]): string {
  return images.length > 0 ? `Attached images, in order: ${images.map(({ name }) => name).join(', ')}` : '';
}
