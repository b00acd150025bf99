"""Every figure that a run may have, in the order of its report."""

OF_THE_MODEL = {
    "reconstructions": "Test images, with their reconstructions below them.",
    "translations": "Inputs, an output for each of three draws of z, and the true targets.",
    "samples": "What each component generates.",
    "classes": "Samples of each class.",
    "nearest": "Samples, each above the training image that is nearest to it in pixel space.",
    "interpolations": "Paths in latent space between the two test images at the ends.",
    "confusion": "What the test images of each class are taken for, at the end.",
    "memory": "The long-term memory at the end of the stream.",
}
OF_THE_DATA = {"data": "Training images as the model saw them, class by class."}
OF_TRAINING = {
    "forgetting": "Each task's score after each task. Down a column, it shows what is forgotten.",
    "learning_curves": "Each task's score in training. A grey line starts a new task.",
    "gate": "Before each task, how far it is from each component. Past the line, it is new.",
    "source_risk": "The first task's error on its test images and on its replay, and the gap.",
    "discrepancy": "How far each task is from the first, as two classifiers see it.",
    "likelihood": "The likelihood of test images along the stream, from few images and draws.",
    "mse": "The reconstruction error on a few test images of the whole stream, past and future.",
    "accuracy": "The accuracy along the stream, on a few test images.",
    "elbo": "The fit to the memory, and to a sample of the whole stream, past and future.",
    "transfer": "Each batch before and after it is learned, against a VAE that remembers all.",
}
CAPTIONS = OF_THE_MODEL | OF_TRAINING | OF_THE_DATA
