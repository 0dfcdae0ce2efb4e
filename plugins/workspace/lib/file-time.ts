/** Whether a file's time surely lies before a moment. Some file systems count only seconds. */
export function isEarlier(fileTime: number, moment: number): boolean {
  return fileTime < moment - (fileTime % 1000 === 0 ? 2000 : 20)
}
