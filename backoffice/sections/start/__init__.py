from backoffice.contents import Contents
from backoffice.sections.start import catalogue_file, checklist, forecast, import_page, trial_letter

CONTENTS = Contents(
    pages=[
        checklist.checklist_page,
        import_page.import_page,
        forecast.forecast_page,
        catalogue_file.catalogue_page,
        catalogue_file.download,
    ],
    panels=[checklist.reminder],
    actions=[checklist.decline, checklist.take_up, trial_letter.send, forecast.accept, catalogue_file.load],
)
